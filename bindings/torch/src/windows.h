// Memory for tensors, which the other ranks of a group can reach directly.
#pragma once

#include <hcomm/hcomm.h>

#include <memory>
#include <mutex>
#include <vector>

namespace hcomm::pytorch {

class Communicator;

// Each rank frees its memory when it likes, but a window must stay mapped here while any peer may
// still pass a buffer in it to a call. So windows are deregistered at a later allocation, once the
// ranks have found that all are done with them, or else with the communicator.
class Windows {
 public:
  // Collective. The memory is zeroed, and may outlive the communicator.
  std::shared_ptr<void> allocate(Communicator& communicator, size_t bytes);

 private:
  struct Window {
    hcommWindow_t handle;
    std::weak_ptr<void> memory;
  };

  void reclaim(Communicator& communicator);

  std::mutex mutex_;
  std::vector<Window> windows_;  // The same ones on every rank.
};

}  // namespace hcomm::pytorch
