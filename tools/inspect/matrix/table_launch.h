// Builds the launch of a Plan that is driven by a table, as the mixture-of-experts operators and
// the detours are.
#pragma once

#include "checker/call.h"
#include "runtime/moe/table_launch.h"

namespace hcomm::inspect {

// Imaginary addresses, far enough apart for the largest call.
inline constexpr uint64_t kInputAddress = uint64_t{1} << 54;
inline constexpr uint64_t kOutputAddress = 2 * kInputAddress;

inline runtime::Bytes imaginary(uint64_t address, uint64_t bytes) {
  return {toPointer<const std::byte>(address), bytes};
}

// Gives `own` the library's launch for a Plan with a table, and a copy of that table.
inline void launchWithTable(RankCall& own, std::shared_ptr<const plan::Plan> plan,
                            Signature signature, runtime::Bytes input, runtime::Bytes output,
                            const ops::Table& table) {
  own.plan = std::move(plan);
  own.launch = runtime::launchOf(*own.plan, signature, input, output, table);
  own.table.assign(table.words().begin(), table.words().end());
}

}  // namespace hcomm::inspect
