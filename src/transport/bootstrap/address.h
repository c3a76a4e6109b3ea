// Where ranks on different hosts meet: an IP address and a TCP port.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>

#include "core/config.h"
#include "transport/file_descriptor.h"

namespace hcomm::transport {

// Plain bytes, since it travels in ids and meetings. A default one is no address.
class NetAddress {
 public:
  // From "HOST:PORT", where the host is a name, an IPv4 address, or an IPv6 one in brackets. A
  // name may not be known until its host has started, so that is waited for. 0 is no limit.
  static NetAddress resolve(const Setting& setting, double timeoutSeconds);
  // Both have no port. The first is that of HCOMM_SOCKET_IFNAME, if that is set. The second is this
  // host's own on the way to `other`, unless it is.
  static NetAddress ofChosenInterface();
  static NetAddress facing(const NetAddress& other);

  // Gives it a free port, which is kept from others, but not from a meeting, while the result
  // lives.
  [[nodiscard]] FileDescriptor reservePort();

  explicit operator bool() const { return family() != AF_UNSPEC; }
  int family() const { return storage_.sin6_family; }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof storage_; }
  std::string describe() const;

 private:
  static NetAddress from(const sockaddr& given);
  static NetAddress ofSocket(int socket);
  FileDescriptor openSocket(int type) const;

  sockaddr_in6 storage_{};  // Or the shorter sockaddr_in, whose family and port lie alike.
};

}  // namespace hcomm::transport
