// Collectives that run later: on a stream, in a group or in a graph.
#pragma once

#include "runtime/communicator.h"
#include "runtime/streams/issue.h"

namespace hcomm::runtime {

// For the issuing thread. The engine records the call's descriptors before this returns.
std::shared_ptr<Operation> deferCollective(Communicator& communicator, const Call& call);

// Runs the call now, or hands it to its stream or the open group.
[[gnu::always_inline]] inline void issueCall(Communicator& communicator, const Call& call,
                                             hcommStream_t stream) {
  if (isBlocking(stream)) return communicator.run(call);
  issueHeld(deferCollective(communicator, call), stream);
}

}  // namespace hcomm::runtime
