// Interprets one rank's Plan for one call, and applies each step's effects to the Memory.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "checker/memory.h"
#include "checker/plan_cursor.h"
#include "checker/post_tracker.h"
#include "checker/signal_tracker.h"

namespace hcomm::inspect {

// The state that all ranks of one call share.
struct CallState {
  const Call& call;
  uint32_t number;
  const SystemModel& system;
  Memory& memory;
  PostTracker& postTracker;
  PutTracker& putTracker;
  SignalTracker& signalTracker;
};

// Words written by a Store keep their real values. For data, only its origin is tracked.
class Interpreter {
 public:
  // The words that the rank loads must have been stored in call `wordsFrom`.
  Interpreter(const CallState& state, int rank, Clock clock, uint32_t wordsFrom);

  // Runs until a Wait, an Await that blocks, or the end of the Plan. May throw a Fault.
  void advance();

  // The Wait that it is in, or null.
  const plan::Wait* waiting() const { return waiting_; }
  // Ends the Wait if it can, and returns whether it did. May throw a Fault.
  bool release();
  // Reports a deadlock if the rank is still in an Await. Call it once no rank can post any more.
  void requireNotAwaiting() const;

  // The latest step, and the rank's clock.
  const Actor& actor() const { return actor_; }

 private:
  void run(const plan::Load& step);
  void run(const plan::Store& step);
  void run(const plan::Copy& step);
  void run(const plan::Signal& step);
  void run(const plan::Wait& step);
  void run(const plan::CheckCount& step);
  void run(const plan::Post& step);
  void run(const plan::Await& step);
  // The PlanCursor runs these steps itself, and never returns them.
  void run(const plan::Compute& /*step*/) {}
  void run(const plan::Loop& /*step*/) {}
  void run(const plan::EndLoop& /*step*/) {}

  // In arithmetic.cpp.
  void run(const plan::Reduce& step);
  void run(const plan::WeightedSum& step);
  void run(const plan::Quantise& step);
  std::vector<uint64_t> factorsOf(const plan::Reduce& step);
  // Does the work of every reducing step. `partialStep` is set when the step is a ReducePartial,
  // whose partials come before `sources`, and whose result may be a partial too.
  void fold(const std::vector<plan::Address>& sources, const std::vector<plan::Address>& outputs,
            uint64_t bytes, const Formula& formula,
            const plan::ReducePartial* partialStep = nullptr);
  Run elementsAt(const Extent& source, uint64_t skipped) const;
  void requireTypeOfCall() const;
  Extent readElements(const plan::Address& address, uint64_t bytes);

  // In across_hosts.cpp.
  void run(const plan::Put& step);
  void run(const plan::ReducePartial& step);
  void postToRemoteHost(Extent flag, uint64_t count);
  Run partialAt(const Extent& partial, uint64_t skipped) const;
  void requireFactor(const plan::ReducePartial& step, size_t index, Content source);

  Extent resolve(const plan::Address& address, uint64_t bytes);
  Extent resolveFlag(const plan::Address& address);
  Extent read(const plan::Address& address, uint64_t bytes);
  std::vector<Run> runsOf(const Extent& extent) const;
  void write(const Extent& to, const std::vector<Run>& runs);
  void assign(const Extent& to, const std::vector<Run>& runs);
  uint64_t loadWord(const Extent& from);
  void requireWord(int owner, uint64_t offset, uint64_t expected, std::string_view meaning);
  void confirmReads(const plan::Wait& wait);
  void requireReadsConfirmed() const;
  void requireWellFormed(bool holds, const char* detail) const;

  const CallState& state_;
  Memory& memory_;
  PlanCursor cursor_;
  Actor actor_;
  uint32_t wordsFrom_;
  const plan::Wait* waiting_ = nullptr;
  bool hasNamedPeers_ = false;  // In a Wait since the latest Signal.
  // In a Plan that names peers: whose input it has read, and how often it had signalled by then.
  std::map<int, uint32_t> unconfirmedReads_;
  const plan::Await* awaiting_ = nullptr;
  std::optional<int> putPeer_;  // The peer of the latest put.
};

}  // namespace hcomm::inspect
