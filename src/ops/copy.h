// The Plans of plain copies, by which sends, receives and puts move their data on any engine.
#pragma once

#include <optional>

#include "plan/builder.h"

namespace hcomm::ops {

// These Plans use no window, so that argument holds the length. An engine does not fold it in, and
// so one cached task serves messages of every size.
inline constexpr plan::Register kCopyBytes = plan::kInputWindowOffset;

// Copies the input, which with `owner` is in that rank's private memory. It waits for nothing.
inline plan::Plan copyPlan(bool streamed, std::optional<int> owner = std::nullopt) {
  plan::Builder builder(1, DataType::kUint8, ReduceOp::kSum);
  const plan::Address from =
      owner ? plan::Address{plan::Region::kRemoteInput, *owner} : plan::input();
  builder.copy(plan::output(), from, plan::Value::in(kCopyBytes), streamed);
  return std::move(builder.plan());
}

// Copies a cell, which takes the table's place, to the output, and then the input to that cell.
inline plan::Plan refillPlan(bool streamed) {
  plan::Builder builder(1, DataType::kUint8, ReduceOp::kSum);
  builder.copy(plan::output(), plan::callTable(), plan::Value::in(kCopyBytes), streamed);
  builder.copy(plan::callTable(), plan::input(), plan::Value::in(kCopyBytes));
  return std::move(builder.plan());
}

}  // namespace hcomm::ops
