#include "transport/notices.h"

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

void Notices::inspect() {
  health_.require();
  if (!vigil_.isDue(stall_.progress(), 1)) return;
  std::optional<Error> obstacle = health_.obstacle({&awaited_, 1});
  if (!obstacle) obstacle = hindrance_(awaited_);
  // The peer may have done its part just before it went.
  if (stall_.flag->load(std::memory_order_acquire) != stall_.seen) return;
  if (obstacle) throw Error(*obstacle);
  if (!vigil_.hasOutlasted(health_.timeoutSeconds())) return;
  fail(hcommTimeout, "rank {} waited {} s (HCOMM_TIMEOUT) in {} for rank {}; {}", segment_.rank(),
       health_.timeoutSeconds(), signature_.describe(), awaited_, segment_.recentCalls(awaited_));
}

void Notices::failMismatch(int peer, Signature theirs) const {
  if (theirs == signature_) {
    fail(hcommInvalidUsage, "the ranks disagree: ranks {} and {} called {} with different members",
         segment_.rank(), peer, signature_.describe());
  }
  fail(hcommInvalidUsage, "the ranks disagree: rank {} called {}, but rank {} called {}",
       segment_.rank(), signature_.describe(), peer, theirs.describe());
}

}  // namespace hcomm::transport
