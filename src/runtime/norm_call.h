// Checks the arguments of AllReduceAddRmsNorm, and builds the Call that they describe.
#pragma once

#include <array>

#include "plan/norm_table.h"
#include "runtime/rebinder.h"

namespace hcomm::runtime {

struct NormArguments {
  const void* input;
  const void* residual;
  const void* weight;
  const void* output;
  uint64_t count, hidden;  // In elements, of the whole input and of a row.
  float epsilon;
  DataType type;
};

// Where the Call's table is kept.
using NormTableWords = std::array<uint64_t, sizeof(plan::NormTable) / kWord>;

Call normCall(const NormArguments& given, NormTableWords& table);
Call reboundNormCall(const Call& call, const Rebinder& rebinder, NormTableWords& table);

}  // namespace hcomm::runtime
