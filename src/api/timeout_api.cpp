// C entry point: changing a communicator's timeout.
#include <cmath>

#include "api/boundary.h"
#include "runtime/communicator.h"
#include "runtime/objects.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

hcommResult_t hcommCommSetTimeout(hcommComm_t comm, double seconds) {
  return guarded(__func__, [&] {
    if (!std::isfinite(seconds) || seconds < 0) {
      fail(hcommInvalidArgument, "seconds is {}, but must be finite and not negative", seconds);
    }
    Communicators::share(comm)->devComm().errorState.setTimeout(seconds);
  });
}
