// The launch of a Plan that follows a table.
#pragma once

#include "ops/moe/table.h"
#include "plan/plan.h"
#include "runtime/call.h"

namespace hcomm::runtime {

inline plan::Launch launchOf(const plan::Plan& plan, Signature signature, Bytes input, Bytes output,
                             const ops::Table& table) {
  plan::Launch launch{.plan = &plan,
                      .signature = signature,
                      .inputBytes = input.size(),
                      .outputBytes = output.size(),
                      .tableBytes = table.end()};
  launch.arguments[plan::kInput] = toWord(input.data());
  launch.arguments[plan::kOutput] = toWord(output.data());
  launch.arguments[plan::kTable] = toWord(table.words().data());
  return launch;
}

}  // namespace hcomm::runtime
