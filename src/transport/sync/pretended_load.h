// Lets a test fix what Distance measures, which would otherwise change from one call to the next.
#pragma once

#include <chrono>
#include <optional>

namespace hcomm::transport {

// Every sample then takes this long. Set it while no call is running.
inline constinit std::optional<std::chrono::nanoseconds> pretendedLoad;

}  // namespace hcomm::transport
