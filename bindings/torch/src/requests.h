// The streams and events of a communicator's asynchronous calls.
#pragma once

#include <hcomm/hcomm.h>

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace hcomm::pytorch {

// Collectives share one stream. Any other call has one to itself while it lasts, because a receive
// that is still unmatched must hold nothing up. A coalesced call only waits for others.
enum class RequestKind { kCollective, kSend, kReceive, kCoalesced };

// Only events are ever waited for. Synchronising a stream would take its error away from the call
// that it belongs to.
struct Request {
  RequestKind kind;
  hcommStream_t stream = nullptr;
  hcommEvent_t event = nullptr;  // Recorded after everything else that the call queues.

  // Polls the event. A query advances only small transfers, and leaves the rest to hcomm's worker
  // thread. That includes the callback which ends every call, so one query never finishes a call.
  bool endsWithin(std::chrono::milliseconds limit) const;
};

// A communicator's outstanding requests. It is thread-safe, and must outlive them.
class Requests {
 public:
  ~Requests();

  // The request is outstanding until its last owner drops it, which must be after its event.
  std::shared_ptr<const Request> take(RequestKind kind);

  // In the order taken.
  std::vector<std::shared_ptr<const Request>> outstanding();

  // Returns once the collectives that are queued have ended, and their results are copied back.
  void awaitCollectives();

 private:
  using Entry = std::list<std::weak_ptr<const Request>>::iterator;

  hcommStream_t streamFor(RequestKind kind);
  void release(const Request& request, Entry entry);

  std::mutex mutex_;
  std::list<std::weak_ptr<const Request>> outstanding_;
  // Made on first need, since the first stream starts hcomm's worker thread.
  hcommStream_t collectives_ = nullptr;
  std::vector<hcommStream_t> spares_;
  // Spares a blocking call the lock. A decrement's release publishes that collective's results.
  std::atomic<int> queuedCollectives_ = 0;
};

}  // namespace hcomm::pytorch
