// One rank's communicator: everything behind its handle.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "device/queue.h"
#include "runtime/irregular_call.h"
#include "runtime/operators.h"
#include "runtime/p2p/p2p_context.h"
#include "runtime/planner.h"

namespace hcomm::runtime {

class CcuContext;
class Tracer;
struct MoeContext;

// The issuing thread is whichever holds the handle. Only it may call what isn't marked otherwise.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  // In joining.cpp. Returns once every rank has joined, and they have agreed on an engine.
  static hcommComm_t join(const transport::BootstrapInfo& bootstrapInfo, const Config& config,
                          transport::BootstrapTimeout bootstrapTimeout = {});

  Communicator(std::unique_ptr<transport::Segment> segment, const Config& config,
               std::unique_ptr<Tracer> tracer);
  ~Communicator();

  TableWriter& tableWriter() { return tableWriter_; }
  Operators& operators() { return operators_; }
  Planner& planner() { return *planner_; }
  MoeContext& moeContext();
  // What the issuing thread does for queued calls, without having the turn.
  Counters& issuingCounters() { return issuing_; }

  // Runs a collective on this thread, after all that are queued.
  [[gnu::always_inline]] void run(const Call& call) {
    if (!devComm_.callOrder.idle()) [[unlikely]] {
      drainCollectives();
    }
    devComm_.errorState.require();
    try {
      beginTurn(call);
      const Prepared& prepared = planner_->prepare(call);
      prepared.engine->submit(prepared.launch, inlineQueue_);
      endTurn(call, devComm_.flags.restartWith() ? restart(call) : prepared.selected);
    } catch (...) {
      failRunningCall(call);
    }
  }

  // Returns once nothing is queued, or an error has stuck and quiesce() is done.
  void drain();

  // Once it is drained or has failed: leaves, and frees all but the shared segment, which a thread
  // that is asleep on one of its flags may still need.
  void close();

  // In meetings.cpp. All but the last are collective.
  template <class T>
  std::vector<T> allGather(Collective name, const T& own) {
    std::vector<T> all(self_.ranks);
    allGather(name, std::as_bytes(std::span(&own, 1)), all.data());
    return all;
  }
  // As transport::Windows::addMirrored().
  uint64_t addMirroredWindow(uint64_t mostPartBytes, std::span<const uint64_t> usedBytes);
  hcommWindow_t registerWindow(Bytes memory);
  hcommComm_t split(int color, int key, const Config& config);
  hcommComm_t shrink(std::span<const int> excluded, const Config& config);
  void deregisterWindow(hcommWindow_t window);

  // For any thread.
  // After an error has stuck: returns once no queued work, and no peer, will touch a user's buffer
  // again.
  void quiesce();
  hcommComm_t handle() const { return handle_; }
  Membership self() const { return self_; }
  const Config& config() const { return config_; }
  uint64_t streamedFrom() const { return streamedFrom_; }
  const Log& log() const { return log_; }
  // Its InvalidUsage sticks.
  void requireLink(int peer);
  // `what` needs shared memory, so on several hosts it is InvalidArgument.
  void requireOneHost(const char* what) const;
  device::DeviceComm& devComm() { return devComm_; }
  LatestSelection& latestSelection() { return latest_; }
  P2pContext& p2p() { return p2p_; }
  CcuContext& ccuContext() { return *ccuContext_; }
  uint64_t counter(Counter counter) const;

  // For whoever has the lane's turn: before a call runs, after it has, and if it must start again.
  void beginTurn(const Call& call) {
    readLateScalar(call);
    if (tracer_) [[unlikely]] {
      turnBegan_ = devComm_.collective.track->restart();
    }
  }
  void endTurn(const Call& call, EngineAndAlgorithm selected) {
    devComm_.flags.close();
    latest_.set(selected);
    if (tracer_) [[unlikely]] {
      trace(call, nameOf(selected.engine), nameOf(selected.algorithm));
    }
  }
  EngineAndAlgorithm submitAgain(const Call& call, device::Queue& queue);

 private:
  void negotiateEngine();
  void adopt(EngineKind kind, engines::EnginePair granted);
  void drainCollectives() const;
  void trace(const Call& call, std::string_view engine, std::string_view algorithm) const;
  EngineAndAlgorithm restart(const Call& call);
  [[noreturn]] void failRunningCall(const Call& call);

  void allGather(Collective name, Bytes own, void* all);
  Config configAmong(std::span<const int> members, Config config) const;
  transport::BootstrapInfo bootstrapInfoAmong(std::span<const int> members,
                                              const std::string& purpose);
  transport::BootstrapTimeout bootstrapTimeoutFor(std::vector<int> members, bool stopOnFailure);
  hcommComm_t joinChild(const std::vector<int>& members, const std::string& purpose,
                        const Config& config, bool stopOnFailure);

  const Config config_;
  const Membership self_;
  const Log log_;
  hcommComm_t handle_ = nullptr;
  const std::unique_ptr<Tracer> tracer_;  // Unless tracing is off.
  Track::Time turnBegan_;
  device::DeviceComm devComm_;
  device::InlineQueue inlineQueue_{devComm_};
  Counters issuing_;
  LatestSelection latest_;
  Operators operators_;
  TableWriter tableWriter_{self_};
  uint64_t streamedFrom_ = 0;  // The tuning's, for threads that cannot be sure of the planner.
  uint64_t handOffAbove_ = CcuConfig::kNoHandOff;  // As the ranks have agreed.
  std::unique_ptr<Planner> planner_;
  std::unique_ptr<MoeContext> moeContext_;  // Made on first use.
  P2pContext p2p_{devComm_, latest_};
  const std::unique_ptr<CcuContext> ccuContext_;
  std::map<std::string, uint64_t>
      bootstrapCounts_;  // How often some ranks have met for some purpose.
  std::vector<hcommWindow_t> windows_;
};

}  // namespace hcomm::runtime
