// Describes one collective call on all ranks, and the algorithm that should run it.
#pragma once

#include <cstdint>
#include <string>

#include "core/collective.h"
#include "core/config.h"
#include "core/data_type.h"

namespace hcomm::inspect {

// How the parts of an irregular collective differ, and where they lie.
enum class Parts : uint8_t {
  kEven,
  kUneven,
  kSparse,     // Most are empty.
  kLopsided,   // One is long, so most ranks must be told how many rounds there are.
  kScattered,  // Uneven, in reverse order, with gaps.
};

struct Case {
  Collective collective;
  Algorithm algorithm;
  uint64_t count = 0;  // Elements in one block, or in an irregular call's longest block.
  DataType type = DataType::kFloat32;
  ReduceOp op = ReduceOp::kSum;
  int root = 0;
  bool inPlace = false;
  bool streamed = false;
  Parts parts = Parts::kEven;
  int exchanges = 1;  // Only a batch has any other number.

  const CollectiveTraits& traits() const { return traitsOf(collective); }
  std::string describe() const;
};

constexpr bool needsSeveralHosts(Algorithm algorithm) {
  return algorithm == Algorithm::kDoubling || algorithm == Algorithm::kRing;
}

// Whether ops::choose() picks the collective's Plans. The others have their own launch builders.
constexpr bool isOrdinary(Collective collective) { return collective < Collective::kA2e; }

}  // namespace hcomm::inspect
