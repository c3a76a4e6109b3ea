#include "device/vector/pipes.h"

#include <algorithm>

#include "device/vector/fault.h"

namespace hcomm::vector {
namespace {

constexpr std::array kPipeNames{"S", "V", "MTE2", "MTE3"};

bool isPipe(hcommPipe_t pipe) { return pipe >= 0 && pipe < hcommPipeAll; }

}  // namespace

void Pipes::reset() {
  clocks_ = {};
  unsettled_.clear();
  flags_.clear();
}

std::vector<Pipes::SetFlag>::iterator Pipes::find(hcommPipe_t from, hcommPipe_t to, int event) {
  if (!isPipe(from) || !isPipe(to) || from == to) fault("a flag needs two different pipes");
  if (event < 0 || event >= HCOMM_KERNEL_EVENTS) {
    fault("the event is {}, but the events are 0 to {}", event, HCOMM_KERNEL_EVENTS - 1);
  }
  return std::ranges::find_if(flags_, [&](const SetFlag& flag) {
    return flag.from == from && flag.to == to && flag.event == event;
  });
}

// The scalar pipe gives the others their work, so they all follow whatever it has waited for.
void Pipes::learn(hcommPipe_t pipe, Clock clock) {
  for (size_t learner = 0; learner < kPipes; ++learner) {
    if (pipe != hcommPipeScalar && learner != static_cast<size_t>(pipe)) continue;
    for (size_t other = 0; other < kPipes; ++other) {
      clocks_[learner][other] = std::max(clocks_[learner][other], clock[other]);
    }
  }
}

void Pipes::setFlag(hcommPipe_t from, hcommPipe_t to, int event, const hcommSite_t& site) {
  if (const auto earlier = find(from, to, event); earlier != flags_.end()) {
    fault("the flag is still set, by {}", describe(earlier->site));
  }
  flags_.push_back({from, to, event, clocks_[from], site});
}

void Pipes::waitFlag(hcommPipe_t from, hcommPipe_t to, int event) {
  const auto flag = find(from, to, event);
  if (flag == flags_.end()) {
    fault("it would wait for ever, because event {} of {}_{} is not set", event, kPipeNames[from],
          kPipeNames[to]);
  }
  learn(to, flag->clock);
  flags_.erase(flag);
}

void Pipes::barrier(hcommPipe_t pipe) {
  if (isPipe(pipe)) return learn(hcommPipeScalar, clocks_[pipe]);
  if (pipe != hcommPipeAll) fault("{} is not a pipe", static_cast<int>(pipe));
  for (const Clock& clock : clocks_) learn(hcommPipeScalar, clock);
}

void Pipes::access(hcommPipe_t pipe, Extent extent, bool writes, const hcommSite_t& site) {
  Clock& clock = clocks_[pipe];
  for (const Access& earlier : unsettled_) {
    const bool conflicts = earlier.extent.overlaps(extent) && (writes || earlier.writes);
    if (!conflicts || earlier.time <= clock[earlier.pipe]) continue;
    fault(
        "it {0} a tensor before the wait that covers it: {1} may still be {2} it. Pass it through "
        "a queue, or use SetFlag and WaitFlag with HardEvent::{3}_{4}",
        writes ? "writes" : "reads", describe(earlier.site), earlier.writes ? "writing" : "reading",
        kPipeNames[earlier.pipe], kPipeNames[pipe]);
  }
  // The scalar pipe has finished one access before it gives out anything else.
  if (pipe == hcommPipeScalar) return;
  // An access can be forgotten once all pipes follow it, or when this one stands in for it.
  std::erase_if(unsettled_, [&](const Access& earlier) {
    return earlier.time <= clocks_[hcommPipeScalar][earlier.pipe] ||
           (extent.covers(earlier.extent) && (writes || (!earlier.writes && earlier.pipe == pipe)));
  });
  unsettled_.push_back({extent, pipe, writes, ++clock[pipe], site});
}

void Pipes::settle(Extent extent) {
  std::erase_if(unsettled_, [&](const Access& access) { return extent.covers(access.extent); });
}

void Pipes::requireFlagsAwaited() const {
  if (!flags_.empty()) fault("nothing has waited for {}", describe(flags_.front().site));
}

}  // namespace hcomm::vector
