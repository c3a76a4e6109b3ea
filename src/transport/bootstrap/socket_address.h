// The socket address of a bootstrap (TCP or abstract Unix), and the check of a Unix socket's peer.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>

#include "transport/bootstrap/bootstrap_id.h"

namespace hcomm::transport {

class SocketAddress {
 public:
  explicit SocketAddress(const BootstrapId& id)
      : tcp_(id.address),
        unixSize_(offsetof(sockaddr_un, sun_path) +
                  id.socketName().copy(unix_.sun_path, sizeof unix_.sun_path)) {}

  const sockaddr* data() const {
    return tcp_ ? tcp_.data() : reinterpret_cast<const sockaddr*>(&unix_);
  }
  socklen_t size() const { return tcp_ ? tcp_.size() : unixSize_; }

  FileDescriptor openSocket() const {
    return transport::openSocket(data()->sa_family, SOCK_STREAM | SOCK_NONBLOCK);
  }

 private:
  NetAddress tcp_;
  sockaddr_un unix_{.sun_family = AF_UNIX};
  socklen_t unixSize_;
};

// Whether the peer of a Unix socket runs as this process's effective user.
inline bool isSameUser(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

}  // namespace hcomm::transport
