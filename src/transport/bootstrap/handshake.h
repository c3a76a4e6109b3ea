// The start of a bootstrap: a rank becomes the root and admits the others, or is admitted by it.
#pragma once

#include <deque>
#include <optional>

#include "transport/bootstrap/bootstrap_socket.h"

namespace hcomm::transport {

// How long a root that has failed keeps listening, so that late ranks get the error too.
inline constexpr std::chrono::milliseconds kLingerAfterFailure{500};

// Returns whether this rank is the root, which gets a connection to each peer. Other ranks get one,
// to the root. After an error, `connections` holds the ranks that should be told of it.
bool connectRanks(BootstrapWaiter& waiter, const BootstrapInfo& info,
                  std::deque<BootstrapSocket>& connections);

// The root's half. Throws unless all ranks connect to `listener` in time, and agree on the version
// and the size. Given a `refusal`, it lingers and then throws that.
void admitRanks(BootstrapWaiter& waiter, const BootstrapInfo& info, FileDescriptor listener,
                std::deque<BootstrapSocket>& connections, Clock::time_point deadline,
                std::optional<Error> refusal);

}  // namespace hcomm::transport
