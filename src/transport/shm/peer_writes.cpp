#include "transport/shm/peer_writes.h"

namespace hcomm::transport {

bool awaitWriters(const Segment& segment, const std::function<bool(int peer)>& isWriting,
                  Clock::time_point deadline) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto mayWrite = [&](int peer) {
    return peer != segment.rank() && isWriting(peer) && !segment.hasDied(peer);
  };
  // First, so that a system call which has already begun has the whole wait to end in.
  for (int peer = 0; peer < segment.ranks(); ++peer) {
    if (mayWrite(peer)) segment.cancelPrivateWrite(peer);
  }
  bool finished = true;
  Waiter waiter;
  for (int peer = 0; peer < segment.ranks(); ++peer) {
    while (mayWrite(peer) && Clock::now() < deadline) waiter.pause(kWaitForThread);
    finished = finished && !mayWrite(peer);
  }
  return finished;
}

}  // namespace hcomm::transport
