// The kernel of AllReduceAddRmsNorm, which uses nothing but the public kernel language.
#pragma once

#include <cstddef>
#include <span>

#include "hcomm/kernel/abi.h"

namespace hcomm::runtime {

// The kernel's arguments, which the host computes.
struct AddRmsNormTiling {
  // How many elements of each rank's staging the kernel uses.
  size_t stagedElements(int ranks) const {
    const size_t chunk = twoShot ? ranks * slot : slot;
    return count > chunk ? 2 * chunk : chunk;
  }

  std::span<const std::byte> input, weight;
  std::span<std::byte> residual, output;
  size_t count, hidden;  // In elements, of the whole input and of a row.
  float epsilon;
  bool twoShot = false;
  bool beyondCache = false;  // The buffers are too large to stay in it.
  size_t slot = 0;           // How many elements one rank stages for one other in a round.
};

// Its arguments are an AddRmsNormTiling, and it takes one block.
hcommKernelFn_t addRmsNormKernel(hcommDataType_t type);

}  // namespace hcomm::runtime
