#include "api/pairwise/courier.h"

#include <utility>

namespace hcomm::api {

void Courier::open(EngineKind kind, std::unique_ptr<engines::Engine> engine,
                   const ops::Tuning& tuning, std::optional<Algorithm> forced) {
  kind_ = kind;
  streamedFrom_ = tuning.streamedFrom;
  messages_.reset();
  messages_.emplace(lane_, mailboxes_, copier_.emplace(std::move(engine), lane_.copyCounters),
                    tuning, forced);
}

void Courier::close() {
  const std::lock_guard guard(mutex_);
  messages_.reset();
  copier_.reset();
}

Errand::Errand(std::shared_ptr<Courier> courier) : courier_(std::move(courier)) {
  courier_->unfinished_.fetch_add(1, std::memory_order_relaxed);
}

void Errand::retire() {
  if (!std::exchange(retired_, true)) courier_->unfinished_.fetch_sub(1, std::memory_order_release);
}

std::optional<transport::Stall> Errand::advance(const device::Drive& drive) {
  for (;;) {
    const auto held = lock();
    try {
      lane().health.require();
      Outcome outcome = step();
      if (outcome.stall && drive.inspect) outcome = inspect(*outcome.stall);
      if (outcome.finished) break;
      if (outcome.stall) return outcome.stall;
    } catch (...) {
      retire();
      throw lane().health.stick(currentError());
    }
  }
  retire();
  return std::nullopt;
}

Outcome Errand::inspect(const transport::Stall& stall) {
  const transport::Health& health = lane().health;
  const std::vector<int> peers = awaited();
  if (!vigil_.isDue(stall.progress(), peers.size())) return {.stall = stall};
  const std::optional<Error> obstacle = health.obstacle(peers);
  // A peer may have done its part just before it went.
  const Outcome again = step();
  if (!again.stall || again.stall->progress() != stall.progress()) return again;
  if (obstacle) throw Error(*obstacle);
  if (vigil_.hasOutlasted(health.timeoutSeconds())) {
    fail(hcommTimeout, "rank {} waited {} s (HCOMM_TIMEOUT) {}", lane().segment->rank(),
         health.timeoutSeconds(), describe());
  }
  return again;
}

}  // namespace hcomm::api
