#include "transport/sync/pair_flags.h"

#include "plan/call_args.h"
#include "transport/network/network.h"

namespace hcomm::transport {

Notices::Notices(const Segment& segment, const Health& health, std::span<std::byte> window,
                 Hindrance hindrance)
    : segment_(segment),
      health_(health),
      window_(window),
      hindrance_(std::move(hindrance)),
      bell_(segment.member(segment.rank()).bell) {
  stall_.style = segment.terms().style;
}

void Notices::forward(const Notice& notice) const {
  segment_.network()->forward(*distant_, {&notice.signature, &notice.members, &notice.count});
}

void Notices::drive() { stall_.otherProgress = segment_.network()->progress(); }

std::vector<int> Notices::debtors() const {
  std::vector<int> peers{awaited_};
  for (const auto& [peer, notice, count] : debts_) {
    const Flag& posted = reinterpret_cast<const Notice*>(&window_[notice])->count;
    if (peer != awaited_ && isShort(posted.load(std::memory_order_acquire), count))
      peers.push_back(peer);
  }
  return peers;
}

void Notices::inspect() {
  health_.require();
  const std::vector<int> peers = debtors();
  const auto isStillBlocked = [&] {
    return stall_.flag->load(std::memory_order_acquire) == stall_.seen && debtors() == peers;
  };
  const auto describeTimeout = [&](double seconds) {
    return fmt::format("rank {} waited {} s (HCOMM_TIMEOUT) in {} for rank {}; {}", segment_.rank(),
                       seconds, signature_.describe(), awaited_, segment_.recentCalls(awaited_));
  };
  const auto findError = [&] {
    std::optional<Error> error = health_.obstacle(peers);
    for (size_t index = 0; index < peers.size() && !error; ++index)
      error = hindrance_(peers[index]);
    return error;
  };
  timer_.check({waitsEnded_, peers, isStillBlocked, describeTimeout, findError});
}

void Notices::failMismatch(int peer, Signature theirs) const {
  if (theirs == signature_) {
    fail(hcommInvalidUsage, "the ranks disagree: ranks {} and {} called {} with different members",
         segment_.rank(), peer, signature_.describe());
  }
  hcomm::failMismatch(segment_.rank(), signature_.describe(), peer, theirs.describe());
}

}  // namespace hcomm::transport
