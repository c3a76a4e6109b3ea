// CollectiveFlags on several hosts, where a round may be among only some of the ranks, and a
// distant rank's header is a mirror that its gateway keeps.
#include <algorithm>

#include "transport/network/network.h"
#include "transport/sync/collective_flags.h"

namespace hcomm::transport {

const plan::Round& CollectiveFlags::round() const {
  return rounds_.empty() ? everyone_ : rounds_[(static_cast<uint32_t>(mine_) - 1) % rounds_.size()];
}

void CollectiveFlags::tellOtherHosts() {
  // Refresh every mirror now and then, or an unused one could keep a flag until the magic wraps.
  const bool refreshes = isFirst(mine_) && magic_ % (1U << 30) < 2;
  forwardHeader(refreshes ? everyone_.tell : round().tell);
  ticket_ = network_->nextTicket();
}

void CollectiveFlags::forwardHeader(std::span<const int> gateways) const {
  const Header& header = headerOf(rank_);
  for (const int gateway : gateways) network_->forward(gateway, {&header.signature, &header.flag});
}

bool CollectiveFlags::arrivedAcrossHosts() {
  const auto done = [&, &round = round()] {
    for (; awaited_ < std::ssize(round.hear); ++awaited_) {
      if (!hasArrived(round.hear[awaited_])) return false;
    }
    waitReason_.flag = nullptr;  // No futex is woken when a message has been sent.
    return round.tell.empty() || network_->hasSent(round.tell, ticket_);
  };
  if (done()) return true;
  waitReason_.otherProgress = network_->progress();
  return done();
}

std::vector<int> CollectiveFlags::absentAcrossHosts() const {
  const auto isIn = [&](int peer) {
    return reached(headerOf(peer).flag.load(std::memory_order_acquire));
  };
  std::vector<int> peers = round().hear;
  std::erase_if(peers, isIn);
  if (!peers.empty()) return peers;
  peers = round().tell;
  std::erase_if(peers, [&](int peer) { return network_->hasSent({&peer, 1}, ticket_); });
  return peers;
}

std::optional<Error> CollectiveFlags::waitErrorAcrossHosts(std::span<const int> absent) {
  // An error comes directly, and so can overtake a last flag that is still on its way by a gateway.
  constexpr double kLongWaitSeconds = 0.1;
  if (!timer_.hasLasted(kLongWaitSeconds)) return std::nullopt;
  lookForMismatch();

  // A distant rank's flag cannot come without its gateway, which is the first suspect unless it has
  // delivered all that that rank sent. Sending needs no gateway here.
  const Hosts& hosts = segment_.hosts();
  std::vector<int> suspects;
  for (const int peer : absent) {
    const bool unheard = std::ranges::count(round().hear, peer) != 0 &&
                         !rankStates_[peer].left.load(std::memory_order_acquire) &&
                         !reached(headerOf(peer).flag.load(std::memory_order_acquire));
    if (unheard && segment_.isRemote(peer)) {
      suspects.push_back(hosts.gateway(peer, hosts.of(rank_)));
    }
  }
  suspects.insert(suspects.end(), absent.begin(), absent.end());
  if (!errorState_.waitError(suspects)) return std::nullopt;
  // One that left may have done so because of a death that this round doesn't wait for.
  suspects.insert(suspects.end(), everyone_.hear.begin(), everyone_.hear.end());
  return errorState_.waitError(suspects);
}

// The ranks that have not made the call. The others have sent their headers in lookForMismatch().
std::vector<int> CollectiveFlags::lateAcrossHosts() const {
  std::vector<int> late = everyone_.hear;
  std::erase_if(late, [&](int peer) {
    return headerOf(peer).flag.load(std::memory_order_relaxed) >> 32 == magic_;
  });
  return late;
}

// Ranks that disagree may have chosen algorithms in which each waits for a rank that never signals
// it. So after a long wait, a rank sends its header to every host and compares all that it has.
void CollectiveFlags::lookForMismatch() {
  if (std::exchange(announced_, mine_) != mine_) forwardHeader(everyone_.tell);
  for (const int peer : everyone_.hear) {
    const Header& header = headerOf(peer);
    const uint64_t flag = header.flag.load(std::memory_order_acquire);
    if (flag >> 32 != magic_ || static_cast<uint32_t>(flag) == 0) continue;
    const Signature theirs(header.signature.load(std::memory_order_relaxed));
    if (theirs != signature_) compare(peer, theirs);
  }
}

}  // namespace hcomm::transport
