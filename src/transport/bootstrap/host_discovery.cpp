#include "transport/bootstrap/host_discovery.h"

#include <cerrno>

#include "transport/bootstrap/peer_credentials.h"
#include "transport/bootstrap/socket_address.h"

namespace hcomm::transport {
namespace {

// A socket that a rank listens on only so that it can be found.
class HostProbe {
 public:
  HostProbe(const BootstrapInfo& bootstrapInfo, int rank)
      : address_({.name = bootstrapInfo.bootstrapId.derive(fmt::format("beacon {}", rank)).name}) {}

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

Hosts discoverHosts(Bootstrap& bootstrap, const BootstrapInfo& bootstrapInfo) {
  const HostProbe own(bootstrapInfo, bootstrapInfo.rank);
  own.light();
  bootstrap.allGather(0);
  int lowest = 0;
  while (lowest < bootstrapInfo.rank && !HostProbe(bootstrapInfo, lowest).isSeen()) ++lowest;
  return Hosts(bootstrap.allGather(lowest));
}

BootstrapInfo bootstrapInfoOnHost(const BootstrapInfo& bootstrapInfo, const Hosts& hosts) {
  BootstrapInfo local = bootstrapInfo;
  local.bootstrapId =
      bootstrapInfo.bootstrapId.derive(fmt::format("host {}", hosts.of(bootstrapInfo.rank)));
  local.bootstrapId.address = {};
  local.firstIsRoot = false;
  if (hosts.several()) {
    local.rank = hosts.idOnHost(bootstrapInfo.rank);
    local.userRanks = hosts.ranksOn(hosts.of(bootstrapInfo.rank));
    local.ranks = static_cast<int>(local.userRanks.size());
    for (int& rank : local.userRanks) rank = bootstrapInfo.userRankOf(rank);
  }
  return local;
}

}  // namespace hcomm::transport
