#include "api/dropped_call.h"

#include "api/communicator.h"
#include "api/objects.h"

namespace hcomm::api {

void noteDroppedCall(hcommComm_t comm) noexcept try {
  Communicators::share(comm)->lane().health.noteDroppedCall();
} catch (const std::exception&) {  // It is not a live communicator.
}

}  // namespace hcomm::api
