#include "device/queue.h"

#include "device/scheduler.h"

namespace hcomm::device {
namespace {

inline bool start(Lane& lane, const Descriptor& descriptor) {
  if (descriptor.first) lane.rounds.open(*descriptor.launch);
  return descriptor.unit->start(descriptor, lane.rounds.side());
}

}  // namespace

bool InlineQueue::ring(const Descriptor& descriptor) {
  counters().add(Counter::kDoorbells);
  if (!start(lane_, descriptor)) driveToEnd(*descriptor.unit);
  return !lane_.rounds.restartWith();
}

inline void InlineQueue::driveToEnd(Unit& unit) {
  transport::Rounds& rounds = lane_.rounds;
  transport::Waiter waiter;
  do {
    do {
      if (pauseAndHelp(waiter, rounds.stall())) rounds.inspect();
    } while (!rounds.arrived());
  } while (!unit.resume());
}

bool Backlog::ring(const Descriptor& descriptor) {
  counters().add(Counter::kDoorbells);
  const std::lock_guard guard(mutex_);
  Entry& entry = entries_.emplace_back(Entry{descriptor, *descriptor.launch, {}});
  entry.descriptor.launch = &entry.launch;
  if (descriptor.tasks != nullptr) {
    entry.tasks = *descriptor.tasks;
    entry.descriptor.tasks = &entry.tasks;
  }
  return true;
}

void Backlog::seal() {
  const std::lock_guard guard(mutex_);
  sealed_ = true;
}

Backlog::State Backlog::advance(Lane& lane) {
  if (running_ != nullptr && !running_->descriptor.unit->resume()) return State::kWaitingForPeers;
  for (;;) {
    {
      const std::lock_guard guard(mutex_);
      if (running_ != nullptr) {
        running_ = nullptr;
        entries_.pop_front();
        if (lane.rounds.restartWith()) return State::kFinished;
      }
      if (entries_.empty()) return sealed_ ? State::kFinished : State::kStarved;
      running_ = &entries_.front();
    }
    if (!start(lane, running_->descriptor)) return State::kWaitingForPeers;
  }
}

}  // namespace hcomm::device
