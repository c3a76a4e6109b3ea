// Marks the runs of instructions that the machine can dispatch as one. No data moves differently.
//
// A fused transfer also does the EventWait that follows it. A fused Loop is nothing but transfers
// and the waits for them, so its operands are checked once, for its first and last iterations.
// Every instruction stays where it is, so a jump may land inside a run.
#pragma once

#include <span>

#include "device/ccu/isa.h"

namespace hcomm::ccu {

void fuse(std::span<Instruction> code);

}  // namespace hcomm::ccu
