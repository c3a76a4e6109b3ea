// Compares what a call has left in the users' memory with what it should have left.
#pragma once

#include <optional>

#include "checker/memory.h"

namespace hcomm::inspect {

// Finds the first run of bytes that differs from its expected output, or that has changed although
// it lies outside every expected output. The caller must fill in the Fault's Site.
std::optional<Fault> findWrongResult(const Call& call, uint32_t number, Memory& memory);

}  // namespace hcomm::inspect
