// Records a Plan as a CCU kernel. Sizes stay arguments, so one kernel serves every message.
#pragma once

#include "engines/ccu/data_path.h"
#include "plan/plan.h"
#include "transport/shm/layout.h"

namespace hcomm::ccu {

// A built-in kernel takes the Plan's arguments, with the buffer half's address in place of kZero,
// then the scratch's address and the stage origins of even and odd ranks.
inline constexpr size_t kHalfArgument = plan::kZero;
inline constexpr size_t kScratchArgument = plan::kArguments;
constexpr size_t stageArgument(int rank) { return kScratchArgument + 1 + rank % 2; }
inline constexpr size_t kKernelArguments = stageArgument(1) + 1;
static_assert(kKernelArguments <= kArgumentsPerTask);

// The tokens that the launch must grant. After them come two for each peer's buffers.
enum Token : uint8_t {
  kInputToken,
  kOutputToken,
  kTableToken,
  kHalfToken,
  kScratchToken,
  kResidualToken,
  kWeightToken,
  kPeerTokens
};
constexpr size_t tokensFor(int ranks) { return kPeerTokens + 2 * ranks; }

// Enough for any Plan of so many ranks.
Amounts needsOfAnyPlan(DataPath path, int ranks);

Recording lower(const plan::Plan& plan, DataPath path, const transport::Layout& layout);

}  // namespace hcomm::ccu
