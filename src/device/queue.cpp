#include "device/queue.h"

#include "device/scheduler.h"

namespace hcomm::device {
namespace {

inline bool start(DeviceComm& devComm, const Descriptor& descriptor) {
  if (descriptor.first) devComm.open(*descriptor.launch);
  return descriptor.unit->start(descriptor, devComm.flags.bufferHalf());
}

}  // namespace

bool InlineQueue::ring(const Descriptor& descriptor) {
  counters().add(Counter::kDoorbells);
  if (!start(devComm_, descriptor)) driveToEnd(*descriptor.unit);
  return !devComm_.flags.restartWith();
}

[[gnu::noinline]] void InlineQueue::driveToEnd(Unit& unit) {
  transport::CollectiveFlags& flags = devComm_.flags;
  transport::Waiter waiter;
  do {
    do {
      if (pauseAndHelp(waiter, flags.waitReason())) flags.inspect();
    } while (!flags.arrived());
  } while (!unit.resume());
}

bool DeferredQueue::ring(const Descriptor& descriptor) {
  entries_.push_back({descriptor.unit, *descriptor.launch,
                      descriptor.tasks != nullptr ? *descriptor.tasks : TaskList(),
                      descriptor.first});
  return true;
}

bool DeferredQueue::start(size_t index, DeviceComm& devComm) const {
  const Entry& entry = entries_[index];
  return device::start(devComm, {entry.unit, &entry.launch, &entry.tasks, entry.first});
}

bool DeferredQueue::start(size_t index, transport::PairFlags& pairFlags) const {
  const Entry& entry = entries_[index];
  return entry.unit->start({entry.unit, &entry.launch, &entry.tasks, entry.first, &pairFlags},
                           {pairFlags.window().data()});
}

}  // namespace hcomm::device
