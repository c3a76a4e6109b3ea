#include "api/boundary.h"

namespace hcomm::api {
namespace {

thread_local std::string lastError;

}  // namespace

hcommResult_t reportFailure(const char* name) noexcept {
  const Error error = currentError();
  try {
    lastError = fmt::format("{}: {}", name, error.what());
  } catch (const std::bad_alloc&) {
    lastError = "out of memory";  // It fits in the string itself.
  }
  return error.result();
}

const std::string& lastErrorOfThread() { return lastError; }

}  // namespace hcomm::api
