// Runs the descriptors of one call without blocking, and restarts the call if the ranks must.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "device/queue.h"

namespace hcomm::device {

// Everything but the blocking fast path, InlineQueue, runs its descriptors through one of these.
class Runner {
 public:
  explicit Runner(Counters& counters) : own_(counters) {}

  // Begins a call. Its engine must submit it to the queue that this returns.
  Queue& begin() {
    own_.clear();
    recorded_ = nullptr;
    next_ = 0;
    return own_;
  }
  // Begins a call that was submitted earlier. Its issuer rings the doorbells.
  void begin(const DeferredQueue& recorded) {
    recorded_ = &recorded;
    next_ = 0;
  }

  // For a paired Plan. Returns whether it has finished.
  bool advance(transport::PairFlags& pairFlags) {
    for (resume(); !waiting_ && next_ < descriptors().size();) startNext(pairFlags);
    return !waiting_;
  }

  // For a collective, by whoever has the turn. Returns why it must wait, or nothing once it has
  // finished. It takes only `published` of a recorded call's descriptors. If the ranks must start
  // again with another algorithm, it has `resubmit` submit that.
  std::optional<transport::WaitReason> advance(DeviceComm& devComm, bool inspect,
                                               std::invocable<Queue&> auto resubmit,
                                               size_t published = SIZE_MAX) {
    for (resume(); !waiting_; startNext(devComm)) {
      // Until the first descriptor has opened the call, a restart is still the previous attempt's.
      const bool opened = next_ != 0 || descriptors().size() == 0;
      if (opened && devComm.flags.restartWith()) resubmit(begin());
      if (next_ == descriptors().size()) return std::nullopt;
      if (recorded_ != nullptr && next_ >= published) return transport::kWaitForThread;
    }
    if (inspect) devComm.flags.inspect();
    return devComm.flags.waitReason();
  }

 private:
  const DeferredQueue& descriptors() const { return recorded_ != nullptr ? *recorded_ : own_; }

  void resume() {
    if (waiting_) waiting_ = !descriptors().unit().resume();
  }

  void startNext(auto& flags) {
    if (recorded_ == nullptr) own_.counters().add(Counter::kDoorbells);
    waiting_ = !descriptors().start(next_++, flags);
  }

  DeferredQueue own_;
  const DeferredQueue* recorded_ = nullptr;
  size_t next_ = 0;
  bool waiting_ = false;
};

}  // namespace hcomm::device
