// Updates the residual of an AllReduceAddRmsNorm piece by piece, and normalises its rows.
#pragma once

#include <span>

#include "device/vector/units/units.h"
#include "plan/norm_table.h"

namespace hcomm::device {

// A piece need not be whole rows, but the pieces of a row must come in order. The row is normalised
// with its last piece, while it is still in the cache. It sets the default floating-point mode.
class RmsNorm {
 public:
  RmsNorm(const plan::NormTable& table, DataType type, std::byte* output);

  // Adds the sum of the sources to the residual from `offset`, and also stores the result at `copy`
  // unless that is null. The output is free from `offset` too, although it may be a source.
  // It advances the sources.
  void add(std::span<const std::byte*> sources, std::byte* copy, uint64_t offset, uint64_t bytes);

  // Takes the new residual from the peer that has computed it.
  void replace(const std::byte* from, uint64_t offset, uint64_t bytes);

  // For a residual that is updated by other means: normalises the rows that end in that range.
  void normalise(uint64_t offset, uint64_t bytes);

 private:
  template <class Update>
  void rowByRow(uint64_t offset, uint64_t bytes, const std::byte* remote, Update update);

  const simd::Arithmetic& unit_;
  const DataType type_;
  std::byte* const residual_;
  const std::byte* const weight_;
  std::byte* const output_;
  const uint64_t hidden_;
  const float epsilon_;
};

}  // namespace hcomm::device
