// Folds through a small buffer that stays in L1, for results that need more than a plain store.
//
// Streaming and integer division would each multiply the number of kernels to compile. Done here,
// they are written once for all types and operators, and each output can have its own alignment.
#pragma once

#include <cstddef>
#include <cstdint>

#include "device/simd/simd.h"

namespace hcomm::simd {

// Folds `fold.count` elements, reading from index `first` on and writing from index 0 on, with
// plain stores. Floats are divided by `divisor`; `fold.divisor` is not looked at.
using FoldPass = void (*)(const Fold& fold, size_t first, uint32_t divisor);

using DivideInPlace = void (*)(std::byte* elements, size_t count, uint32_t divisor);

struct TileSpec {
  FoldPass pass;
  size_t elementBytes;
  uint32_t divisor = 1;
  DivideInPlace divide = nullptr;  // For integers, which the pass leaves undivided.
};

// `fold` must have an output.
void foldInTiles(const Fold& fold, const TileSpec& spec);

}  // namespace hcomm::simd
