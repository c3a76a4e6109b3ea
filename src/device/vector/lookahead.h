// Fetches a block's next tiles while it works on the present ones.
//
// A core has no copy engine that runs by itself, and only a few misses can be in flight. A kernel
// that copies and computes in turn would leave the memory idle half of the time. So operations run
// in strips, and between two strips a few more lines of what comes next are asked for.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include "core/units.h"

namespace hcomm::vector {

class Lookahead {
 public:
  void clear() { first_ = end_; }

  // If too many ranges are waiting, the oldest is probably in use by now, and is dropped.
  void add(const std::byte* start, size_t bytes) {
    if (end_ - first_ == ranges_.size()) ++first_;
    ranges_[end_++ % ranges_.size()] = {toWord(start), toWord(start) + std::min(bytes, kMostBytes)};
  }

  // Calls run(offset, bytes) on consecutive strips of `bytes`. They are cut at the starts of the
  // cache lines of `to`, which lie between its elements.
  void inStrips(const std::byte* to, size_t bytes, std::invocable<size_t, size_t> auto run) {
    for (size_t done = 0, end = kStripBytes - toWord(to) % kCacheLine; done < bytes;) {
      if (first_ == end_ || end + kCacheLine > bytes) end = bytes;
      fetchSome();
      run(done, end - done);
      done = end;
      end += kStripBytes;
    }
  }

 private:
  static constexpr size_t kStripBytes = kKiB;
  static constexpr size_t kLinesPerStrip = 8;
  static constexpr size_t kMostBytes = 64 * kKiB;  // More could be evicted before it is used.

  struct Range {
    uint64_t next, end;
  };

  void fetchSome() {
    if (first_ == end_) return;
    Range& range = ranges_[first_ % ranges_.size()];
#pragma GCC unroll 8
    for (size_t line = 0; line < kLinesPerStrip; ++line) {
      __builtin_prefetch(toPointer<void>(range.next + line * kCacheLine));
    }
    range.next += kLinesPerStrip * kCacheLine;
    if (range.next >= range.end) ++first_;
  }

  std::array<Range, 4> ranges_{};
  size_t first_ = 0, end_ = 0;
};

}  // namespace hcomm::vector
