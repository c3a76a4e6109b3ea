#include "transport/bootstrap/host_discovery.h"

#include <cerrno>

#include "core/error.h"
#include "transport/bootstrap/socket_address.h"

namespace hcomm::transport {
namespace {

// A Unix socket on which a rank listens only so that the other ranks of its host can find it.
// Its name must be the same in every build.
class HostProbe {
 public:
  HostProbe(const BootstrapInfo& info, int rank)
      : address_({.name = info.bootstrapId.derive(fmt::format("beacon {}", rank)).name}) {}

  void startListening() const {
    if (bind(socket_.get(), address_.data(), address_.size()) != 0 ||
        listen(socket_.get(), HCOMM_MAX_RANKS) != 0) {
      failSystem("listen on a Unix socket", errno);
    }
  }

  bool isReachable() const {
    return connect(socket_.get(), address_.data(), address_.size()) == 0 &&
           isSameUser(socket_.get());
  }

 private:
  SocketAddress address_;
  FileDescriptor socket_ = address_.openSocket();
};

}  // namespace

Hosts discoverHosts(Bootstrap& bootstrap, const BootstrapInfo& info) {
  const HostProbe own(info, info.rank);
  own.startListening();
  bootstrap.allGather(0);  // A barrier: every rank is listening.
  int lowest = 0;
  while (lowest < info.rank && !HostProbe(info, lowest).isReachable()) ++lowest;
  return Hosts(bootstrap.allGather(lowest));
}

BootstrapInfo bootstrapInfoOnHost(const BootstrapInfo& info, const Hosts& hosts) {
  BootstrapInfo local = info;
  local.bootstrapId = info.bootstrapId.derive(fmt::format("host {}", hosts.of(info.rank)));
  local.bootstrapId.address = {};
  local.firstIsRoot = false;
  if (hosts.several()) {
    local.rank = hosts.idOnHost(info.rank);
    local.userRanks = hosts.ranksOn(hosts.of(info.rank));
    local.ranks = static_cast<int>(local.userRanks.size());
    for (int& rank : local.userRanks) rank = info.userRankOf(rank);
  }
  return local;
}

}  // namespace hcomm::transport
