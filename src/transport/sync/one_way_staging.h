// Where two ranks stage a call whose data goes one way.
#pragma once

#include <cstdint>

#include "transport/shm/segment.h"

namespace hcomm::transport {

// There are two areas, apart from the buffer halves. A rank that received in the last such call
// writes to the area that it read then, whose lines it holds. One that sends again takes the other
// area, because its peer may still be reading. That one is free: the peer has opened a call since
// it last read there.
//
// Before a restart, only one of the ranks may have come here, so both start over. Both areas are
// then free, because each rank has seen the other open the call that was dropped.
class OneWayStaging {
 public:
  explicit OneWayStaging(const Segment& segment) : segment_(segment) {}

  // For a call that stages at most `bytes`. Returns the area's offset in the segment.
  uint64_t open(int sender, uint64_t bytes, bool restarts) {
    const Layout& layout = segment_.layout();
    if (bytes > reserved_) [[unlikely]] {
      for (const int area : {0, 1}) {
        segment_.reserve(layout.oneWayStage(area) + reserved_, bytes - reserved_);
      }
      reserved_ = bytes;
    }
    const bool reverses = sender != sender_ && !restarts;
    if (!reverses) area_ = restarts ? 0 : 1 - area_;
    isWarm_ = reverses && bytes <= bytes_ + bytes_ / 4 && bytes_ < kLeastEvictedBytes;
    sender_ = sender;
    bytes_ = bytes;
    return layout.oneWayStage(area_);
  }

  // Whether the sender probably holds most of the lines that the open call writes.
  bool isWarm() const { return isWarm_; }

 private:
  static constexpr uint64_t kLeastEvictedBytes = 128 * kKiB;

  const Segment& segment_;
  int sender_ = 0;
  int area_ = 0;
  uint64_t bytes_ = 0;
  uint64_t reserved_ = 0;
  bool isWarm_ = false;
};

}  // namespace hcomm::transport
