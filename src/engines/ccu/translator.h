// Turns a recorded kernel into microcode for the resources of one grant.
#pragma once

#include "core/config.h"
#include "engines/ccu/recorder.h"

namespace hcomm::ccu {

// The result is fused, unless `config` rules that out.
Microcode translate(const Recording& recording, const Runs& grant, const CcuConfig& config);

}  // namespace hcomm::ccu
