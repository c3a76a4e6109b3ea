// Collectives that run later: on a stream, in a group or in a graph.
#pragma once

#include "runtime/communicator.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

// For the issuing thread. The engine records the call's descriptors before this returns.
std::shared_ptr<Operation> deferCollective(Communicator& communicator, const Call& call);

}  // namespace hcomm::runtime
