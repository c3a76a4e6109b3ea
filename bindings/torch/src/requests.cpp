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

bool Ticket::endsWithin(std::chrono::milliseconds limit) const {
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

Tickets::~Tickets() {
  if (collectives_ != nullptr) hcommStreamDestroy(collectives_);
  for (const hcommStream_t stream : spares_) hcommStreamDestroy(stream);
}

std::shared_ptr<const Ticket> Tickets::take(Lane lane) {
  std::unique_lock lock(mutex_);
  const hcommStream_t stream = streamFor(lane);
  const auto entry = outstanding_.emplace(outstanding_.end());
  if (lane == Lane::kCollective) queuedCollectives_.fetch_add(1, std::memory_order_relaxed);
  lock.unlock();

  const std::shared_ptr<Ticket> ticket(new Ticket{lane, stream}, [this, entry](Ticket* used) {
    release(*used, entry);
    delete used;
  });
  check(hcommEventCreate(&ticket->event));
  lock.lock();
  *entry = ticket;
  return ticket;
}

hcommStream_t Tickets::streamFor(Lane lane) {
  if (lane == Lane::kCollective) {
    return collectives_ != nullptr ? collectives_ : collectives_ = createStream();
  }
  if (spares_.empty()) return createStream();
  const hcommStream_t spare = spares_.back();
  spares_.pop_back();
  return spare;
}

void Tickets::release(const Ticket& ticket, Entry entry) {
  if (ticket.event != nullptr) hcommEventDestroy(ticket.event);
  std::unique_lock lock(mutex_);
  outstanding_.erase(entry);
  if (ticket.lane == Lane::kCollective) {
    queuedCollectives_.fetch_sub(1, std::memory_order_release);
  } else if (spares_.size() < kMostSpareStreams) {
    spares_.push_back(ticket.stream);
  } else {
    lock.unlock();
    hcommStreamDestroy(ticket.stream);
  }
}

std::vector<std::shared_ptr<const Ticket>> Tickets::outstanding() {
  std::vector<std::shared_ptr<const Ticket>> tickets;
  const std::lock_guard guard(mutex_);
  tickets.reserve(outstanding_.size());
  for (const auto& entry : outstanding_) {
    if (auto ticket = entry.lock()) tickets.push_back(std::move(ticket));
  }
  return tickets;
}

// A failure belongs to the call that had it, and has stuck to the communicator besides.
void Tickets::awaitCollectives() {
  if (queuedCollectives_.load(std::memory_order_acquire) == 0) return;
  for (const auto& ticket : outstanding()) {
    if (ticket->lane == Lane::kCollective) hcommEventSynchronize(ticket->event);
  }
}

}  // namespace hcomm::pytorch
