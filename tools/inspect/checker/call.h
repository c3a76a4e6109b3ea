// What the checker is given: every rank's launch for one call, and what the call should achieve.
#pragma once

#include <cstdint>
#include <vector>

#include "core/plan.h"

namespace hcomm::inspect {

// Addresses in one rank's own memory. Nothing is ever read or written through them.
struct Range {
  uint64_t begin = 0, end = 0;

  uint64_t bytes() const { return end - begin; }
  bool overlaps(Range other) const {
    return begin < other.end && other.begin < end && bytes() != 0 && other.bytes() != 0;
  }
  bool operator==(const Range&) const = default;
};

struct Source {
  int rank;
  uint64_t address;
};

// One part of a rank's output: a copy of its one source, or the fold of its sources in this order.
struct Delivery {
  Range to;
  std::vector<Source> sources;
  bool folded = false;
};

struct RankCall {
  plan::Launch launch;
  std::vector<uint64_t> table;
  std::vector<Range> sent;  // The parts of the input that some delivery is made from.
  std::vector<Delivery> deliveries;
};

using Call = std::vector<RankCall>;  // By rank.

}  // namespace hcomm::inspect
