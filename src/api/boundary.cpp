#include "api/boundary.h"

namespace hcomm::api {
namespace {

thread_local std::string lastError;

}  // namespace

hcommResult_t reportFailure(const char* name) noexcept {
  try {
    const Error error = currentError();
    lastError = fmt::format("{}: {}", name, error.what());
    return error.result();
  } catch (const std::bad_alloc&) {
    lastError.clear();
    return hcommSystemError;
  }
}

const std::string& lastErrorOfThread() { return lastError; }

}  // namespace hcomm::api
