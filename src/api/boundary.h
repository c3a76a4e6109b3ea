// The C boundary: no exception crosses it, and each becomes a result and this thread's last error.
#pragma once

#include <concepts>
#include <string>

#include "core/error.h"
#include "runtime/dropped_call.h"

namespace hcomm::api {

// Records the exception being handled as the failure of the C function `name`. The message names
// the communicator that the error is of, or else `comm`.
[[gnu::cold]] hcommResult_t reportFailure(const char* name, hcommComm_t comm = nullptr) noexcept;

std::string lastErrorOfThread();

// Runs the body of the C function `name`, which was called on `comm`. The body may return a result,
// for the sake of hcommInProgress.
template <std::invocable Body>
[[gnu::always_inline]] inline hcommResult_t guardedOn(const char* name, hcommComm_t comm,
                                                      Body body) noexcept {
  try {
    if constexpr (std::same_as<std::invoke_result_t<Body>, hcommResult_t>) {
      return body();
    } else {
      body();
      return hcommSuccess;
    }
  } catch (...) {
    return reportFailure(name, comm);
  }
}

// guardedOn(), for a call without a communicator.
[[gnu::always_inline]] inline hcommResult_t guarded(const char* name,
                                                    std::invocable auto body) noexcept {
  return guardedOn(name, nullptr, body);
}

// guardedOn(), for a call that the peers wait for.
[[gnu::always_inline]] inline hcommResult_t guarded(const char* name, hcommComm_t comm,
                                                    std::invocable auto body) noexcept {
  return guardedOn(
      name, comm, [&]() __attribute__((always_inline)) { runtime::failCommOnOom(comm, body); });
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
