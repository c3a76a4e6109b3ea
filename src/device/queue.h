// The doorbell: how an engine hands a call to the device, which runs nothing that came another way.
#pragma once

#include <vector>

#include "device/device_comm.h"
#include "device/task.h"
#include "transport/sync/pair_flags.h"

namespace hcomm::device {

class Unit;

struct Descriptor {
  Unit* unit;
  const plan::Launch* launch;
  const TaskList* tasks = nullptr;            // If the caller has expanded the Plan itself.
  bool first = true;                          // The first of its launch, so it opens a header.
  transport::PairFlags* pairFlags = nullptr;  // A paired Plan uses these instead of a header.
};

// A part of the device that runs descriptors, one at a time.
class Unit {
 public:
  // Both go as far as they can without waiting, and return whether the descriptor is done with.
  virtual bool start(const Descriptor& descriptor, const transport::BufferHalf& bufferHalf) = 0;
  virtual bool resume() = 0;

 protected:
  ~Unit() = default;
};

class Queue {
 public:
  // Publishes one descriptor, and copies what it points to if it must. Returns false if the rest of
  // the call should not be submitted, because it has to start again.
  virtual bool ring(const Descriptor& descriptor) = 0;

  // For the thread that rings: its counters, and room to write tasks without allocating.
  Counters& counters() const { return counters_; }
  TaskList& draft() { return draft_; }

 protected:
  explicit Queue(Counters& counters) : counters_(counters) {}
  ~Queue() = default;

 private:
  Counters& counters_;
  TaskList draft_;
};

// The queue of a blocking call. The caller would only wait, so it drives the device itself, and
// each descriptor is finished before the next is published.
class InlineQueue final : public Queue {
 public:
  explicit InlineQueue(DeviceComm& devComm) : Queue(devComm.collective), devComm_(devComm) {}

  bool ring(const Descriptor& descriptor) override;

 private:
  void driveToEnd(Unit& unit);

  DeviceComm& devComm_;
};

// The queue of a Plan of one rank, which never waits and needs no turn.
class LocalQueue final : public Queue {
 public:
  explicit LocalQueue(Counters& counters) : Queue(counters) {}

  bool ring(const Descriptor& descriptor) override {
    counters().add(Counter::kDoorbells);
    return descriptor.unit->start(descriptor, {});
  }
};

// The descriptors of a call that will run later, on a stream, and perhaps many times, in a graph.
// Their doorbells are rung when they do.
class DeferredQueue final : public Queue {
 public:
  explicit DeferredQueue(Counters& counters) : Queue(counters) {}

  bool ring(const Descriptor& descriptor) override;

  void clear() { entries_.clear(); }
  size_t size() const { return entries_.size(); }
  Unit& unit() const { return *entries_.front().unit; }

  // For the collective that has the turn. Returns what Unit::start() does.
  bool start(size_t index, DeviceComm& devComm) const;
  // The same for a paired Plan, which uses pair flags instead of a turn.
  bool start(size_t index, transport::PairFlags& pairFlags) const;

 private:
  struct Entry {
    Unit* unit;
    plan::Launch launch;
    TaskList tasks;
    bool first;
  };

  std::vector<Entry> entries_;
};

}  // namespace hcomm::device
