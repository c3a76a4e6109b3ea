// Dispatch and combine, as row schedules. Every rank has the whole routing, and so works out the
// same rounds and the same offsets in staging.
#pragma once

#include <span>

#include "ops/moe/routing.h"
#include "ops/moe/row_schedule.h"

namespace hcomm::ops {

inline constexpr int kMostTopk = 256;

struct RowFormat {
  uint64_t bytes() const { return hidden * sizeOf(type); }
  QuantisedRow quantised() const { return {quantisation, hidden}; }
  bool isQuantised() const { return quantisation != Quantisation::kNone; }

  uint64_t hidden;
  DataType type;
  Quantisation quantisation = Quantisation::kNone;
};

// Where the rows and their scales lie in a dispatch's output.
struct DispatchOutputs {
  uint64_t rows = 0, scales = 0;
};

// The input is this rank's tokens. A quantised row must fit in RowSchedule::mostHalfBytes().
RowSchedulePlanKey planDispatch(RowSchedule& schedule, const Routing& routing,
                                const RowFormat& format, DispatchOutputs outputs, int rank,
                                const Tuning& tuning);

// The input is the rows of this rank's experts, and the output its tokens.
RowSchedulePlanKey planCombine(RowSchedule& schedule, const Routing& routing,
                               const RowFormat& format, std::span<const float> weights, int rank,
                               const Tuning& tuning);

}  // namespace hcomm::ops
