// The arguments of an AllReduceAddRmsNorm call. See Plan::normalises.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "core/units.h"

namespace hcomm::plan {

struct NormTable {
  static NormTable at(uint64_t address) {
    NormTable table;
    std::memcpy(&table, toPointer<const std::byte>(address), sizeof table);
    return table;
  }

  float epsilon() const { return std::bit_cast<float>(static_cast<uint32_t>(epsilonBits)); }

  uint64_t residual, weight;  // Addresses.
  uint64_t hidden;            // The length of a row, in elements.
  uint64_t epsilonBits;
};

// What the ranks of such a call must agree on, beyond its signature.
struct NormArgs {
  uint64_t hidden, epsilonBits;
  uint64_t residualHash;
};

}  // namespace hcomm::plan
