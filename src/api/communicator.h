// One rank's communicator: takes checked calls, and gets them run.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "api/irregular_call.h"
#include "api/operators.h"
#include "api/planner.h"
#include "device/queue.h"
#include "device/stream.h"

namespace hcomm::api {

// The issuing thread is whichever holds the handle. Only it may call what isn't marked otherwise.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  // Returns once every rank has joined, and they have agreed on an engine.
  static std::shared_ptr<Communicator> join(const transport::Seat& seat, const Config& config);

  Communicator(std::unique_ptr<transport::Segment> segment, const Config& config);

  Membership self() const { return self_; }
  TableWriter& tableWriter() { return tableWriter_; }
  Operators& operators() { return operators_; }
  Planner& planner() { return *planner_; }

  // Runs a collective on this thread, after all that are queued.
  [[gnu::always_inline]] void run(const Call& call) {
    if (!lane_.turns.idle()) [[unlikely]]
      drain();
    lane_.health.require();
    try {
      readLateScalar(call);
      const Prepared& prepared = planner_->prepare(call);
      prepared.engine->submit(prepared.launch, inlineQueue_);
      noteFinished(lane_.rounds.restartWith() ? restart(call) : prepared.route);
      lane_.rounds.close();
    } catch (...) {
      failRunningCall();
    }
  }

  void enqueue(const Call& call, device::Stream& stream);

  hcommWindow_t registerWindow(Bytes memory);

  // Returns once no call is queued, or throws the error that has stuck.
  void drain();

  // Once it is drained or has failed: leaves, and frees all but the shared segment, which a thread
  // that is asleep on one of its flags may still need.
  void close();

  // For any thread.
  device::Lane& lane() { return lane_; }
  uint64_t counter(Counter counter) const { return lane_.counters[counter] + issuing_[counter]; }
  Route latestRoute() const { return latest_.load(std::memory_order_relaxed); }

  // For whoever has the lane's turn.
  void noteFinished(Route route) { latest_.store(route, std::memory_order_relaxed); }
  Prepared prepareRestart(const Call& call);

 private:
  void negotiateEngine();
  void adopt(EngineKind kind, std::unique_ptr<engines::Engine> ccu);
  Route restart(const Call& call);
  [[noreturn]] void failRunningCall();

  template <class T>
  std::vector<T> allGather(Collective name, const T& own);
  transport::Seat nextMeeting();
  transport::Patience patience();

  const Config config_;
  const Membership self_;
  const Log log_;
  device::Lane lane_;
  device::InlineQueue inlineQueue_{lane_};
  Counters issuing_;  // What the issuing thread does for queued calls, without having the turn.
  Operators operators_;
  TableWriter tableWriter_{self_};
  std::unique_ptr<Planner> planner_;
  std::atomic<Route> latest_;  // Relaxed: a reader has synchronised with the call by other means.
  uint64_t meetings_ = 0;
  std::vector<hcommWindow_t> windows_;
};

}  // namespace hcomm::api
