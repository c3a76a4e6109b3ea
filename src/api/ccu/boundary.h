// The C boundary of the CCU's calls, which have results of their own.
#pragma once

#include "api/boundary.h"
#include "runtime/ccu/handles.h"

namespace hcomm::api {

// Runs the body of the C function `name`.
hcommCcuResult_t guardedCcu(const char* name, std::invocable auto body) noexcept {
  try {
    body();
    return HCOMM_CCU_SUCCESS;
  } catch (...) {
    reportFailure(name);
    return runtime::currentCcuResult();
  }
}

}  // namespace hcomm::api
