#include "transport/bootstrap/host_discovery.h"

#include <cerrno>

#include "transport/bootstrap/peer_credentials.h"
#include "transport/bootstrap/socket_address.h"

namespace hcomm::transport {
namespace {

// A socket that a rank listens on only so that it can be found.
class Beacon {
 public:
  Beacon(const Seat& seat, int rank)
      : address_({.name = seat.place.derive(fmt::format("beacon {}", rank)).name}) {}

  void light() const {
    if (bind(socket_.get(), address_.data(), address_.size()) != 0 ||
        listen(socket_.get(), HCOMM_MAX_RANKS) != 0) {
      failSystem("listen on a Unix socket", errno);
    }
  }

  bool isSeen() const {
    return connect(socket_.get(), address_.data(), address_.size()) == 0 &&
           isSameUser(socket_.get());
  }

 private:
  SocketAddress address_;
  FileDescriptor socket_ = address_.openSocket();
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
    local.userRanks = hosts.ranksOn(hosts.of(seat.rank));
    local.ranks = static_cast<int>(local.userRanks.size());
    for (int& rank : local.userRanks) rank = seat.userRankOf(rank);
  }
  return local;
}

}  // namespace hcomm::transport
