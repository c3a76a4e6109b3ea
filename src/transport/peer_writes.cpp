#include "transport/peer_writes.h"

namespace hcomm::transport {

bool awaitWriters(const Segment& segment, const std::function<bool(int peer)>& isWriting,
                  Clock::time_point deadline) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  bool finished = true;
  Waiter waiter;
  for (int peer = 0; peer < segment.ranks(); ++peer) {
    while (peer != segment.rank() && isWriting(peer) && !segment.hasDied(peer)) {
      if (Clock::now() >= deadline) {
        segment.cancelPrivateWrite(peer);
        finished = false;
        break;
      }
      waiter.pause(kLocalStall);
    }
  }
  return finished;
}

}  // namespace hcomm::transport
