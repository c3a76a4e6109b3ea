// Compares what a call has left in the users' memory with what it should have left.
#pragma once

#include <optional>

#include "checker/memory.h"

namespace hcomm::inspect {

// The first run of bytes that is not its delivery, or that lies outside every delivery and has
// changed. The Fault has no Site yet.
std::optional<Fault> findWrongResult(const Call& call, uint32_t number, Memory& memory);

}  // namespace hcomm::inspect
