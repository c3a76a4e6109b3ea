// Hands out runs of consecutive ids.
#pragma once

#include <algorithm>
#include <boost/icl/interval_set.hpp>
#include <cstdint>
#include <optional>

#include "device/ccu/kernel.h"

namespace hcomm::ccu {

// Each asker sees only the ids below its `limit`.
class Pool {
 public:
  explicit Pool(uint32_t size) { give({0, size}); }

  // The first run that fits. A fragmented pool can refuse a request that its total would cover.
  std::optional<Run> take(uint32_t count, uint32_t limit) {
    if (count == 0) return Run{};
    for (const Interval& gap : free_) {
      if (lengthOf(gap, limit) < count) continue;
      const Run run{gap.lower(), count};
      free_.subtract(intervalOf(run));
      return run;
    }
    return std::nullopt;
  }

  void give(Run run) { free_.add(intervalOf(run)); }

  uint32_t longestRun(uint32_t limit) const {
    uint32_t longest = 0;
    for (const Interval& gap : free_) longest = std::max(longest, lengthOf(gap, limit));
    return longest;
  }

 private:
  using Interval = boost::icl::right_open_interval<uint32_t>;

  static Interval intervalOf(Run run) { return {run.first, run.first + run.count}; }
  static uint32_t lengthOf(const Interval& gap, uint32_t limit) {
    return std::min(gap.upper(), limit) - std::min(gap.lower(), limit);
  }

  boost::icl::interval_set<uint32_t, std::less, Interval> free_;
};

}  // namespace hcomm::ccu
