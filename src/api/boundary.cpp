#include "api/boundary.h"

#include "core/per_thread.h"
#include "runtime/comm_description.h"

namespace hcomm::api {
namespace {

struct LastError {
  std::string text;
};
constinit thread_local bool lastErrorWasLost = false;  // There was no memory for its text.

}  // namespace

hcommResult_t reportFailure(const char* name, hcommComm_t comm) noexcept {
  const Error error = currentError();
  try {
    const auto called = runtime::describeCommunicator(comm);
    const std::string* where =
        error.communicator() != nullptr ? error.communicator() : called.get();
    perThread<LastError>().text = where != nullptr
                                      ? fmt::format("{} on {}: {}", name, *where, error.what())
                                      : fmt::format("{}: {}", name, error.what());
    lastErrorWasLost = false;
  } catch (const std::bad_alloc&) {
    lastErrorWasLost = true;
  }
  return error.result();
}

std::string lastErrorOfThread() {
  return lastErrorWasLost ? "out of memory" : perThread<LastError>().text;
}

}  // namespace hcomm::api
