#include "transport/census.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>

#include "transport/host.h"

namespace hcomm::transport {
namespace {

// A socket that a rank listens on only so that it can be found.
class Beacon {
 public:
  Beacon(const Seat& seat, int rank) {
    const std::string name = seat.place.derive(fmt::format("beacon {}", rank)).socketName();
    length_ =
        offsetof(sockaddr_un, sun_path) + name.copy(address_.sun_path, sizeof address_.sun_path);
    if (socket_.get() < 0) failSystem("open a socket", errno);
  }

  void light() const {
    if (bind(socket_.get(), address(), length_) != 0 ||
        listen(socket_.get(), HCOMM_MAX_RANKS) != 0) {
      failSystem("listen on a Unix socket", errno);
    }
  }

  bool isSeen() const {
    return connect(socket_.get(), address(), length_) == 0 && isSameUser(socket_.get());
  }

 private:
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  FileDescriptor socket_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t length_;
};

}  // namespace

Hosts takeCensus(Bootstrap& bootstrap, const Seat& seat) {
  const Beacon own(seat, seat.rank);
  own.light();
  bootstrap.allGather(0);
  int lowest = 0;
  while (lowest < seat.rank && !Beacon(seat, lowest).isSeen()) ++lowest;
  return Hosts(bootstrap.allGather(lowest));
}

Seat seatOnHost(const Seat& seat, const Hosts& hosts) {
  Seat local = seat;
  local.place = seat.place.derive(fmt::format("host {}", hosts.of(seat.rank)));
  local.place.address = {};
  local.firstIsHub = false;
  if (hosts.several()) {
    local.rank = hosts.placeOnHost(seat.rank);
    local.ranks = static_cast<int>(hosts.ranksOn(hosts.of(seat.rank)).size());
  }
  return local;
}

}  // namespace hcomm::transport
