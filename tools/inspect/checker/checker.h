// Proves a sequence of calls right from their Plans, without running a process or moving a byte.
#pragma once

#include <optional>
#include <vector>

#include "checker/call.h"
#include "checker/call_clocks.h"
#include "checker/fault.h"
#include "checker/interpreter.h"
#include "checker/memory.h"
#include "checker/post_tracker.h"

namespace hcomm::inspect {

// The checker follows one interleaving of the ranks, which is enough. Unless two accesses race,
// which it reports, every interleaving computes the same values and takes the same branches.
class Checker {
 public:
  explicit Checker(SystemModel system);

  // Checks the communicator's next call, both alone and against earlier calls. The Checker cannot
  // be used again after it has returned a Fault.
  std::optional<Fault> check(const Call& call);

 private:
  using Ranks = std::vector<Interpreter>;

  void run(const Call& call);
  void runRounds(const CallState& state);
  Clock startRounds(int rank) const;
  void runPaired(const CallState& state);
  void advanceAll(Ranks& ranks);
  bool releaseWaiters(Ranks& ranks);
  void rewriteBuffers(const Call& call, const Actor& user);

  SystemModel system_;
  Memory memory_;
  PostTracker postTracker_;
  PutTracker putTracker_;
  CallClocks callClocks_;
  uint32_t number_ = 0;        // The number of the latest call.
  std::vector<Clock> clocks_;  // Each rank's clock after its latest call with rounds.
};

}  // namespace hcomm::inspect
