// How a rank that has failed or left makes sure that no peer writes into its memory any more.
//
// A writer raises a mark in its RankState, and then checks that the owner has neither failed nor
// left. The owner publishes that it has, and then looks for marks. Both fence in between, so either
// the writer stays out or the owner sees its mark.
//
// The owner waits for a marked writer, but not for long: that process may be stopped, and go on
// writing whenever it resumes. So the owner then takes its memory out of the writer's reach.
#pragma once

#include <functional>

#include "transport/shm/segment.h"

namespace hcomm::transport {

// Short enough that an abort returns within a second.
inline constexpr std::chrono::milliseconds kWriterTimeout{800};

// Cancels the writes to private memory of each living peer of which `isWriting` is true, and waits
// for it. If one is still writing at the deadline, this returns false, and the caller must detach
// its windows.
bool awaitWriters(const Segment& segment, const std::function<bool(int peer)>& isWriting,
                  Clock::time_point deadline);

}  // namespace hcomm::transport
