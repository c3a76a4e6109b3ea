// Collectives that run later: on a stream, in a group or in a graph.
#pragma once

#include "api/communicator.h"
#include "api/streams/operation.h"

namespace hcomm::api {

// For the issuing thread. The engine has done the caller's part of the work when it returns.
std::shared_ptr<Operation> deferCollective(Communicator& communicator, const Call& call);

}  // namespace hcomm::api
