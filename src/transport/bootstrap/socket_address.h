// A meeting place as the socket calls take it: its TCP address, or else its abstract Unix socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>

#include "core/error.h"
#include "transport/bootstrap/bootstrap_id.h"

namespace hcomm::transport {

class SocketAddress {
 public:
  explicit SocketAddress(const BootstrapId& bootstrapId)
      : tcp_(bootstrapId.address),
        unixSize_(offsetof(sockaddr_un, sun_path) +
                  bootstrapId.socketName().copy(unix_.sun_path, sizeof unix_.sun_path)) {}

  const sockaddr* data() const {
    return tcp_ ? tcp_.data() : reinterpret_cast<const sockaddr*>(&unix_);
  }
  socklen_t size() const { return tcp_ ? tcp_.size() : unixSize_; }

  // It doesn't block.
  FileDescriptor openSocket() const {
    FileDescriptor opened(socket(data()->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (opened.get() < 0) failSystem("open a socket", errno);
    return opened;
  }

 private:
  NetAddress tcp_;
  sockaddr_un unix_{.sun_family = AF_UNIX};
  socklen_t unixSize_;
};

}  // namespace hcomm::transport
