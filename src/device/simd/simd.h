// The device's copy and reduce units, built for every SIMD target and chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "core/data_type.h"

namespace hcomm::simd {

// One pass of a reduction: result[i] = ((partialIn[i] op sources[0][i]) op sources[1][i]) ...
//
// Sources and outputs hold the element type. Partials and weights hold its accumulator type, so a
// fold may be cut into several passes without changing a bit. Pointers need only their element's
// alignment. Anything written may be the very same range as something read that has elements of
// the same width; no other overlap is allowed.
struct Fold {
  size_t count = 0;                           // in elements
  std::span<const std::byte* const> sources;  // May be empty when there is a partialIn.
  std::span<std::byte* const> outputs;        // Each gets the result, divided and rounded once.
  const std::byte* partialIn = nullptr;       // If set, the fold carries on from here.
  std::byte* partialOut = nullptr;            // If set, gets the raw result; `outputs` is empty.
  const std::byte* const* weights = nullptr;  // For kPreMulSum: where each source's factor lies.
  uint32_t divisor = 1;                       // For kAvg.
  uint32_t streamed = 0;                      // How many outputs, from the first, bypass the cache.
};

// Whether a partial is just elements. As a source or an output, it then takes the fastest kernels.
constexpr bool hasPlainPartials(DataType type, ReduceOp op) {
  return wideningOf(type) == 1 && op != ReduceOp::kPreMulSum && op != ReduceOp::kAvg;
}

using FoldKernel = void (*)(const Fold&);

// The kernel for the best SIMD target. `op` must apply to `type`.
FoldKernel foldKernel(DataType type, ReduceOp op);

void copyLong(std::byte* to, const std::byte* from, size_t bytes);

// Copies between ranges that do not overlap. For a few bytes, two moves cost less than a call. For
// many, memcpy may run backwards or use `rep movsb`, both slow on lines that another core holds.
inline void copy(std::byte* to, const std::byte* from, size_t bytes) {
  constexpr size_t kMove = 16;
  constexpr size_t kLong = 256;
  if (bytes - kMove <= kMove) {
    std::memcpy(to, from, kMove);
    std::memcpy(to + bytes - kMove, from + bytes - kMove, kMove);
  } else if (bytes >= kLong) {
    copyLong(to, from, bytes);
  } else if (bytes != 0) {
    std::memcpy(to, from, bytes);
  }
}

// The same, with stores that bypass the cache.
void streamCopy(std::byte* to, const std::byte* from, size_t bytes);

// Copies `via` to `to`, and `from` to `via`, in one pass, so that the two copies' cache misses
// overlap. No two of the ranges overlap. With `streamed`, the stores to `to` bypass the cache.
void copyAndRefill(std::byte* to, std::byte* via, const std::byte* from, size_t bytes,
                   bool streamed);

// Orders earlier streamed stores before later stores. A flag that covers them needs it first.
void fenceStreamedStores();

}  // namespace hcomm::simd
