// C entry points: the version, and the text of errors.
#include "api/boundary.h"
#include "core/per_thread.h"
#include "runtime/communicator.h"
#include "runtime/objects.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

namespace {

std::string describeLastError(hcommComm_t comm) {
  try {
    const auto communicator = Communicators::share(comm);
    const transport::ErrorState& errorState = communicator->devComm().errorState;
    // What matters after a revocation is why a shrink, a split or a grow has failed.
    if (errorState.isRevoked() && !lastErrorOfThread().empty()) return lastErrorOfThread();
    if (const std::optional<Error> error = errorState.knownError()) {
      return fmt::format("on rank {} of {}: {}", communicator->self().rank,
                         *communicator->log().communicator(), error->what());
    }
  } catch (const Error&) {  // Without a live communicator there is still the thread's error.
  }
  return lastErrorOfThread();
}

}  // namespace

hcommResult_t hcommGetVersion(int* version) {
  return guarded(__func__, [&] { required(version, "version") = HCOMM_VERSION_CODE; });
}

const char* hcommGetErrorString(hcommResult_t result) {
  switch (result) {
    case hcommSuccess: return "no error";
    case hcommSystemError: return "the operating system refused a request";
    case hcommInternalError: return "internal error";
    case hcommInvalidArgument: return "invalid argument";
    case hcommInvalidUsage: return "invalid usage";
    case hcommRemoteError: return "a peer died, left or failed";
    case hcommInProgress: return "in progress";
    case hcommTimeout: return "timed out";
    default: return "unknown result code";
  }
}

const char* hcommGetLastError(hcommComm_t comm) {
  struct Returned {
    std::string text;
  };
  const char* text = "out of memory";
  guarded(__func__, [&] { text = (perThread<Returned>().text = describeLastError(comm)).c_str(); });
  return text;
}
