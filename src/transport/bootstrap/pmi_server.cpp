#include "transport/bootstrap/pmi_server.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>
#include <fstream>

#include "core/config.h"
#include "transport/file_descriptor.h"

namespace hcomm::transport {
namespace {

struct PmiSocket {
  int descriptor;
  pid_t server;  // 0 if it is outside this pid namespace.
};

// Once a wrapper has closed PMI_FD, its number can pass to any other file. Ours is one end of a
// socket pair that another process made.
std::optional<PmiSocket> openPmiSocket() {
  const auto setting = Setting::fromEnvironment("PMI_FD");
  if (!setting) return std::nullopt;
  const int descriptor = static_cast<int>(setting->asInteger(0, INT_MAX));
  sockaddr_un address{};
  socklen_t addressLength = sizeof address;
  ucred peer{};
  socklen_t peerLength = sizeof peer;
  if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&address), &addressLength) != 0 ||
      address.sun_family != AF_UNIX || addressLength != sizeof address.sun_family ||
      getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &peerLength) != 0 ||
      peer.pid == getpid()) {
    return std::nullopt;
  }
  return PmiSocket{descriptor, peer.pid};
}

// NSpid lists this process's pid in each namespace, from that of /proc down to its own.
bool procShowsOwnPids() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("NSpid:")) return line.find('\t') == line.rfind('\t');
  }
  return true;
}

// Containers that share a network namespace share socket names, and each counts its pids from 1.
std::optional<std::string> idFromPid(pid_t server) {
  constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;
  struct stat space {};
  if (stat("/proc/self/ns/pid", &space) != 0) return std::nullopt;
  if (space.st_ino == kInitialPidNamespace) return fmt::to_string(server);
  return fmt::format("{} in {}", server, space.st_ino);
}

// Since Linux 6.9, a pidfd's inode number names its process in every pid namespace.
std::optional<std::string> idFromPidfd(int socket) {
  constexpr int kPeerPidfd = 77;           // SO_PEERPIDFD and
  constexpr int kPidfsMagic = 0x50494446;  // PID_FS_MAGIC, which older headers lack.
  int descriptor = -1;
  socklen_t length = sizeof descriptor;
  if (getsockopt(socket, SOL_SOCKET, kPeerPidfd, &descriptor, &length) != 0) return std::nullopt;
  const FileDescriptor pidfd(descriptor);
  struct statfs fileSystem {};
  struct stat file {};
  if (fstatfs(pidfd.get(), &fileSystem) != 0 || fileSystem.f_type != kPidfsMagic ||
      fstat(pidfd.get(), &file) != 0) {
    return std::nullopt;
  }
  return fmt::format("pidfd {}", file.st_ino);
}

}  // namespace

std::optional<std::string> pmiServerId(std::optional<pid_t> proxy) {
  if (proxy && procShowsOwnPids()) return idFromPid(*proxy);
  const auto socket = openPmiSocket();
  if (!socket) return std::nullopt;
  const auto id = socket->server != 0 ? idFromPid(socket->server) : std::nullopt;
  return id ? id : idFromPidfd(socket->descriptor);
}

}  // namespace hcomm::transport
