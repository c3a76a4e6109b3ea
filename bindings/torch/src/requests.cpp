#include "requests.h"

#include <algorithm>
#include <thread>

#include "communicator.h"

namespace hcomm::pytorch {
namespace {

// Every thread that waits looks at every stream, so those of a burst of messages aren't all kept.
constexpr size_t kMostSpareStreams = 16;

hcommStream_t createStream() {
  hcommStream_t stream = nullptr;
  check(hcommStreamCreate(&stream));
  return stream;
}

}  // namespace

bool Request::endsWithin(std::chrono::milliseconds limit) const {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (hcommEventQuery(event) == hcommInProgress) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (std::chrono::floor<std::chrono::milliseconds>(waited) >= limit) return false;
    if (waited < 1ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 16, 5ms));
    }
  }
  return true;
}

Requests::~Requests() {
  if (collectives_ != nullptr) hcommStreamDestroy(collectives_);
  for (const hcommStream_t stream : spares_) hcommStreamDestroy(stream);
}

std::shared_ptr<const Request> Requests::take(RequestKind kind) {
  std::unique_lock lock(mutex_);
  const hcommStream_t stream = streamFor(kind);
  const auto entry = outstanding_.emplace(outstanding_.end());
  if (kind == RequestKind::kCollective) queuedCollectives_.fetch_add(1, std::memory_order_relaxed);
  lock.unlock();

  const std::shared_ptr<Request> request(new Request{kind, stream}, [this, entry](Request* used) {
    release(*used, entry);
    delete used;
  });
  check(hcommEventCreate(&request->event));
  lock.lock();
  *entry = request;
  return request;
}

hcommStream_t Requests::streamFor(RequestKind kind) {
  if (kind == RequestKind::kCollective) {
    return collectives_ != nullptr ? collectives_ : collectives_ = createStream();
  }
  if (spares_.empty()) return createStream();
  const hcommStream_t spare = spares_.back();
  spares_.pop_back();
  return spare;
}

void Requests::release(const Request& request, Entry entry) {
  if (request.event != nullptr) hcommEventDestroy(request.event);
  std::unique_lock lock(mutex_);
  outstanding_.erase(entry);
  if (request.kind == RequestKind::kCollective) {
    queuedCollectives_.fetch_sub(1, std::memory_order_release);
  } else if (spares_.size() < kMostSpareStreams) {
    spares_.push_back(request.stream);
  } else {
    lock.unlock();
    hcommStreamDestroy(request.stream);
  }
}

std::vector<std::shared_ptr<const Request>> Requests::outstanding() {
  std::vector<std::shared_ptr<const Request>> requests;
  const std::lock_guard guard(mutex_);
  requests.reserve(outstanding_.size());
  for (const auto& entry : outstanding_) {
    if (auto request = entry.lock()) requests.push_back(std::move(request));
  }
  return requests;
}

// Errors are ignored here: the failed call reports its own, and it has failed the communicator too.
void Requests::awaitCollectives() {
  if (queuedCollectives_.load(std::memory_order_acquire) == 0) return;
  for (const auto& request : outstanding()) {
    if (request->kind == RequestKind::kCollective) hcommEventSynchronize(request->event);
  }
}

}  // namespace hcomm::pytorch
