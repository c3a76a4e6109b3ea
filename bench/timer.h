// Times several ways of doing one thing against each other.
//
// Each iteration rewrites the input and reads the output, one word per cache line, as an
// application would. Otherwise a zero-copy path is timed on lines that never leave their cache. The
// best time of that loop with no call in it is subtracted. The entrants take turns within each
// round, so that a disturbance hits them alike, and each gets its median round.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "control_comm.h"

namespace hcomm::bench {

struct TimingOptions {
  int iterations = 0;  // In each round. With 0, as many as fill a round's time.
  int warmups = 3;
  int rounds = 7;
  int calls = 1;   // In each iteration.
  int checks = 1;  // Before the timing, and again after it.
};

struct TimedCall {
  void runUntimed() const {
    run();
    drain();
  }

  std::function<void()> run;
  std::function<void()> drain;  // Untimed, after any number of runs.
};

struct Timing {
  uint64_t iterations;  // In each round.
  double seconds;       // For each of them.
};

class Timer {
 public:
  // A word that straddles the end of either buffer must still be the caller's.
  Timer(const ControlComm& control, TimingOptions timing, std::span<std::byte> input,
        std::span<const std::byte> output)
      : control_(control), options_(timing), input_(input), output_(output) {}

  // Collective. After each round, `onRound` gets the fraction that is done.
  std::vector<Timing> run(std::span<const TimedCall> timedCalls,
                          const std::function<void(double)>& onRound) const;

 private:
  double secondsPerIteration(const TimedCall& timedCall, uint64_t iterations) const;
  uint64_t warmUp(const TimedCall& timedCall) const;

  const ControlComm& control_;
  TimingOptions options_;
  std::span<std::byte> input_;
  std::span<const std::byte> output_;
};

}  // namespace hcomm::bench
