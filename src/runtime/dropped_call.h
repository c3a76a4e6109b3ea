// Fails a communicator when memory runs out in a call that the peers are waiting for.
#pragma once

#include <concepts>
#include <new>

#include "hcomm/hcomm.h"

namespace hcomm::runtime {

[[gnu::cold]] void noteDroppedCall(hcommComm_t comm) noexcept;

// Runs a call for which the peers will wait. If memory runs out, that fails the communicator, or
// else they would take this rank's next call for this one.
[[gnu::always_inline]] inline void communicating(hcommComm_t comm, std::invocable auto body) {
  try {
    body();
  } catch (const std::bad_alloc&) {
    noteDroppedCall(comm);
    throw;
  }
}

}  // namespace hcomm::runtime
