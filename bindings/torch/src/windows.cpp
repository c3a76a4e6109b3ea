#include "windows.h"

#include <c10/util/Exception.h>

#include <algorithm>

#include "communicator.h"

namespace hcomm::pytorch {
namespace {

// Collective. A failed allocation doesn't fail the communicator, so the other ranks must be told,
// or they would wait for this rank to register.
std::shared_ptr<void> allocateOnAll(Communicator& communicator, size_t bytes) {
  void* start = nullptr;
  const hcommResult_t result = hcommMemAlloc(&start, bytes);
  std::shared_ptr<void> memory(start, hcommMemFree);
  int32_t refused = result == hcommSuccess ? communicator.size() : communicator.rank();
  communicator.check(
      hcommAllReduce(&refused, &refused, 1, hcommInt32, hcommMin, communicator.handle(), nullptr));
  check(result);
  TORCH_CHECK_WITH(DistBackendError, refused == communicator.size(), "hcomm: rank ", refused,
                   " of the group could not allocate its part of a window");
  return memory;
}

}  // namespace

std::shared_ptr<void> Windows::allocate(Communicator& communicator, size_t bytes) {
  const std::lock_guard guard(mutex_);
  reclaim(communicator);
  bytes = std::max<size_t>(bytes, 1);  // A rank without shared memory would spoil it for all.
  std::shared_ptr<void> memory = allocateOnAll(communicator, bytes);
  hcommWindow_t handle = nullptr;
  communicator.check(hcommCommWindowRegister(communicator.handle(), memory.get(), bytes, &handle,
                                             HCOMM_WIN_COLL_SYMMETRIC));
  windows_.push_back({handle, memory});
  return memory;
}

void Windows::reclaim(Communicator& communicator) {
  // Deregistering waits for all queued calls, and a message may need this thread to go on first.
  const bool quiet =
      std::ranges::all_of(communicator.requests().outstanding(),
                          [](const auto& each) { return each->kind == RequestKind::kCollective; });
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
