// The C boundary: no exception crosses it, and each becomes a result and this thread's last error.
#pragma once

#include <concepts>
#include <string>

#include "core/error.h"
#include "runtime/dropped_call.h"

namespace hcomm::api {

// Records the exception being handled as the failure of the C function `name`.
[[gnu::cold]] hcommResult_t reportFailure(const char* name) noexcept;

const std::string& lastErrorOfThread();

// Runs the body of the C function `name`. It may return a result, for the sake of hcommInProgress.
template <std::invocable Body>
[[gnu::always_inline]] inline hcommResult_t guarded(const char* name, Body body) noexcept {
  try {
    if constexpr (std::same_as<std::invoke_result_t<Body>, hcommResult_t>) {
      return body();
    } else {
      body();
      return hcommSuccess;
    }
  } catch (...) {
    return reportFailure(name);
  }
}

// guarded(), for a call that the peers wait for.
[[gnu::always_inline]] inline hcommResult_t guarded(const char* name, hcommComm_t comm,
                                                    std::invocable auto body) noexcept {
  return guarded(
      name, [&]() __attribute__((always_inline)) { runtime::failCommOnOom(comm, body); });
}

// Dereferences a pointer argument, or throws InvalidArgument if it is NULL.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    fail(hcommInvalidArgument, "{} is NULL", name);
  }
  return *pointer;
}

}  // namespace hcomm::api
