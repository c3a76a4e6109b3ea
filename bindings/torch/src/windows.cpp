#include "windows.h"

#include <algorithm>

#include "communicator.h"

namespace hcomm::pytorch {

std::shared_ptr<void> Windows::allocate(Communicator& communicator, size_t bytes) {
  const std::lock_guard guard(mutex_);
  reclaim(communicator);
  bytes = std::max<size_t>(bytes, 1);  // A rank without shared memory would spoil it for all.
  void* start = nullptr;
  check(hcommMemAlloc(&start, bytes));
  std::shared_ptr<void> memory(start, hcommMemFree);
  hcommWindow_t handle = nullptr;
  communicator.check(hcommCommWindowRegister(communicator.handle(), start, bytes, &handle,
                                             HCOMM_WIN_COLL_SYMMETRIC));
  windows_.push_back({handle, memory});
  return memory;
}

void Windows::reclaim(Communicator& communicator) {
  // Deregistering waits for all queued calls, and a message may need this thread to go on first.
  const bool quiet =
      std::ranges::all_of(communicator.tickets().outstanding(),
                          [](const auto& each) { return each->lane == Lane::kCollective; });
  std::vector<uint8_t> unused(windows_.size());
  std::ranges::transform(windows_, unused.begin(),
                         [&](const Window& window) { return quiet && window.memory.expired(); });
  communicator.check(hcommAllReduce(unused.data(), unused.data(), unused.size(), hcommUint8,
                                    hcommMin, communicator.handle(), nullptr));
  for (size_t index = windows_.size(); index-- > 0;) {
    if (unused[index] == 0) continue;
    communicator.check(hcommCommWindowDeregister(communicator.handle(), windows_[index].handle));
    windows_.erase(windows_.begin() + index);
  }
}

}  // namespace hcomm::pytorch
