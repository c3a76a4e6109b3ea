// What a window's handle stands for.
#pragma once

#include "runtime/call.h"
#include "transport/shm/windows.h"

namespace hcomm::runtime {

struct Window {
  void requireOwner(hcommComm_t owner) const {
    if (comm != owner) fail(hcommInvalidArgument, "the window belongs to another communicator");
  }

  // Locates a range in a peer's part of the window, and checks its bounds.
  transport::Windows::Located reach(int peer, uint64_t offset, uint64_t bytes) const {
    if (!mapped) {
      fail(hcommInvalidArgument,
           "the window is not shared, because a rank registered memory that did not come from "
           "hcommMemAlloc");
    }
    const std::span<std::byte> part =
        mapped->parts[checkedRank(peer, static_cast<int>(mapped->parts.size()), "peer")];
    if (offset > part.size() || bytes > part.size() - offset) {
      fail(hcommInvalidArgument,
           "{} bytes at offset {} do not fit in rank {}'s {} bytes of the window", bytes, offset,
           peer, part.size());
    }
    return {part.data() + offset, part, mapped};
  }

  hcommComm_t comm;
  uint64_t number;
  std::shared_ptr<const transport::Window> mapped;
};

}  // namespace hcomm::runtime
