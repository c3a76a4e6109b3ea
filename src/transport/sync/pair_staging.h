// The two staging areas in which two ranks run ONE_SHOT and TWO_SHOT, apart from the buffer halves.
#pragma once

#include <cstdint>

#include "plan/plan.h"
#include "transport/shm/segment.h"

namespace hcomm::transport {

// Each rank owns one area, which its peer has finished with, and so may write there as soon as it
// opens a call. After a call in which a rank was the last to read the other's area, they trade.
// Writing lines that a core has just read is cheaper than taking back lines that another core has,
// and two areas take half as much of the cache as the halves' four.
//
// A one-way sender thus gets the area that its receiver had. That is free, because the receiver has
// opened the call, and does not use it there.
class PairStaging {
 public:
  explicit PairStaging(const Segment& segment)
      : segment_(segment),
        origin_(toWord(segment.at(0)) + segment.layout().pairHalf()),
        stageBytes_(segment.layout().stageBytes()) {}

  // For a call that stages at most `bytes`. Returns what each rank's Layout::stage() counts from.
  std::array<uint64_t, 2> open(plan::Stages use, uint64_t bytes) {
    if (bytes > reserved_) [[unlikely]] {
      reserve(bytes);
    }
    if (use_ != plan::Stages::kKept) swap_ = stageBytes_ - swap_;
    heldBytes_ = use_ == plan::Stages::kSentOneWay ? 0 : bytes_;
    use_ = use;
    bytes_ = bytes;
    return {origin_ + swap_, origin_ - swap_};
  }

  // The ranks do not trade after a call that is dropped, since only one may have opened it here.
  void drop() {
    use_ = plan::Stages::kKept;
    bytes_ = heldBytes_;
  }

  // Whether this rank probably holds most of the lines that it stages to in the open call.
  bool isWarm() const {
    return bytes_ <= heldBytes_ + heldBytes_ / 4 && heldBytes_ < kLeastEvictedBytes;
  }

 private:
  static constexpr uint64_t kLeastEvictedBytes = 128 * kKiB;

  [[gnu::noinline]] void reserve(uint64_t bytes) {
    if (bytes > stageBytes_) fail(hcommInternalError, "a Plan overruns its staging");
    const Layout& layout = segment_.layout();
    for (const int area : {0, 1}) {
      segment_.reserve(layout.pairHalf() + layout.stage(area) + reserved_, bytes - reserved_);
    }
    reserved_ = bytes;
  }

  const Segment& segment_;
  const uint64_t origin_, stageBytes_;
  uint64_t swap_ = 0;  // How far each rank's area is from the one with its number.
  plan::Stages use_ = plan::Stages::kKept;  // The latest call's.
  uint64_t bytes_ = 0;                      // Likewise.
  uint64_t heldBytes_ = 0;  // How much of its area this rank read in the one before.
  uint64_t reserved_ = 0;
};

}  // namespace hcomm::transport
