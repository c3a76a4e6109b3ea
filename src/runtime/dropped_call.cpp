#include "runtime/dropped_call.h"

#include "runtime/communicator.h"
#include "runtime/objects.h"

namespace hcomm::runtime {

void noteDroppedCall(hcommComm_t comm) noexcept try {
  Communicators::share(comm)->devComm().errorState.noteDroppedCall();
} catch (const std::exception&) {  // It is not a live communicator.
}

}  // namespace hcomm::runtime
