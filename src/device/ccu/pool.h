// Hands out runs of consecutive ids.
#pragma once

#include <boost/icl/interval_set.hpp>
#include <cstdint>
#include <optional>

#include "device/ccu/die.h"

namespace hcomm::ccu {

class Pool {
 public:
  explicit Pool(uint32_t size) { give({0, size}); }

  // The first run that fits. A fragmented pool can refuse a request that its total would cover.
  std::optional<Run> take(uint32_t count) {
    if (count == 0) return Run{};
    for (const auto& gap : free_) {
      if (gap.upper() - gap.lower() < count) continue;
      const Run run{gap.lower(), count};
      free_.subtract(intervalOf(run));
      return run;
    }
    return std::nullopt;
  }

  void give(Run run) { free_.add(intervalOf(run)); }

 private:
  using Interval = boost::icl::right_open_interval<uint32_t>;
  static Interval intervalOf(Run run) { return {run.first, run.first + run.count}; }

  boost::icl::interval_set<uint32_t, std::less, Interval> free_;
};

}  // namespace hcomm::ccu
