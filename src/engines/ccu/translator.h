// Turns a recorded kernel into microcode for the resources of one grant.
#pragma once

#include <vector>

#include "engines/ccu/recorder.h"

namespace hcomm::ccu {

// Jumps in the result are relative to its first instruction, so it may be loaded anywhere.
std::vector<Instruction> translate(const Recording& recording, const PerResource<Run>& grant);

}  // namespace hcomm::ccu
