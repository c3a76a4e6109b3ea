// Fails a communicator when memory runs out in a call that the peers are waiting for.
#pragma once

#include <concepts>
#include <new>

#include "hcomm/hcomm.h"

namespace hcomm::runtime {

[[gnu::cold]] void noteDroppedCall(hcommComm_t comm) noexcept;  // In communicator.cpp.

// Runs a call that the peers will wait for. If memory runs out, the communicator fails, because the
// peers would otherwise mistake this rank's next call for this one.
[[gnu::always_inline]] inline void failCommOnOom(hcommComm_t comm, std::invocable auto body) {
  try {
    body();
  } catch (const std::bad_alloc&) {
    noteDroppedCall(comm);
    throw;
  }
}

}  // namespace hcomm::runtime
