// The rank that listens at the start of a meeting, and admits the others.
#pragma once

#include <deque>
#include <optional>

#include "transport/bootstrap/bootstrap_socket.h"

namespace hcomm::transport {

// How long a meeting that has failed stays open, so that ranks on their way hear the reason too.
inline constexpr std::chrono::milliseconds kLingerAfterFailure{500};

// Adds a link for each rank that comes to `listener`, and throws unless all come, in time and in
// agreement. With a `refusal`, that is what it throws, after it has lingered.
void admitRanks(BootstrapWaiter& waiter, const BootstrapInfo& bootstrapInfo,
                FileDescriptor listener, std::deque<BootstrapSocket>& connections,
                Clock::time_point deadline, std::optional<Error> refusal = std::nullopt);

}  // namespace hcomm::transport
