// One AlltoAll or ReduceScatter detour, which is ordered with the collectives.
#pragma once

#include "ops/moe/paths.h"
#include "runtime/communicator.h"
#include "runtime/rebinder.h"

namespace hcomm::runtime {

struct DetourRequest {
  DetourRequest rebound(const Rebinder& rebinder) const {
    return {rebinder.regular(call, amongMembers), factor, amongMembers, paths};
  }

  Call call;  // Without a table.
  uint64_t factor;
  Membership amongMembers;
  ops::Paths paths;
};

// The caller holds the communicator's handle.
void issueDetourCall(Communicator& communicator, DetourRequest request, hcommStream_t stream);

}  // namespace hcomm::runtime
