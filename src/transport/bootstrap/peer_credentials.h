// Asks the kernel who is at the other end of a Unix socket.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

namespace hcomm::transport {

// Whether the peer runs as this process's effective user.
inline bool isSameUser(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

}  // namespace hcomm::transport
