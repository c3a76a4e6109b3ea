#include "device/queue.h"

#include "device/scheduler.h"

namespace hcomm::device {
namespace {

inline bool start(Lane& lane, const Descriptor& descriptor) {
  if (descriptor.first) lane.open(*descriptor.launch);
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
  entries_.push_back({descriptor.unit, *descriptor.launch,
                      descriptor.tasks != nullptr ? *descriptor.tasks : TaskList(),
                      descriptor.first});
  return true;
}

bool Backlog::start(size_t index, Lane& lane) const {
  const Entry& entry = entries_[index];
  return device::start(lane, {entry.unit, &entry.launch, &entry.tasks, entry.first});
}

bool Backlog::start(size_t index, transport::Notices& notices) const {
  const Entry& entry = entries_[index];
  return entry.unit->start({entry.unit, &entry.launch, &entry.tasks, entry.first, &notices},
                           {notices.window().data()});
}

}  // namespace hcomm::device
