// The timer that the C++ benchmarks share. It compares several calls that do the same work.
//
// Each iteration rewrites the input and reads the output, one word per cache line, as an
// application would. Otherwise a zero-copy path would be timed on lines that never leave their
// cache. The best time of that loop with no call in it is subtracted. Every round times each call
// in turn, so that noise affects them all alike, and a call's result is its median over the rounds.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "control_comm.h"

namespace hcomm::bench {

struct TimingOptions {
  int iterations = 0;  // Per round. With 0, each call gets as many as fill 10 ms.
  int warmups = 3;     // Untimed calls before the first round.
  int rounds = 7;
};

struct TimedCall {
  void runUntimed() const {
    run();
    drain();
  }

  std::function<void()> run;
  std::function<void()> drain = [] {};  // Follows every series of runs, and is not timed.
};

struct Timing {
  uint64_t iterations;          // Per round.
  double seconds;               // Per iteration: the median round, less the loop's own time.
  std::vector<double> byRound;  // Seconds per iteration in each round, with nothing subtracted.
};

struct PairedTiming {
  double firstSeconds, secondSeconds;
  double ratio;  // The median over the rounds of the first call's time divided by the second's.
};

// Receives the fraction of the rounds that is done, after each one.
using RoundCallback = std::function<void(double)>;

struct TouchedBuffers {
  std::span<std::byte> input;
  std::span<const std::byte> output;
};

// Sets up the work of an iteration, counted from 0 in each round, and returns its buffers.
using IterationCallback = std::function<TouchedBuffers(uint64_t)>;

class Timer {
 public:
  // `control` is null in a program of one process. The timer touches whole 8-byte words, so the
  // caller must own any word that straddles the end of a buffer.
  Timer(const ControlComm* control, TimingOptions options, std::span<std::byte> input = {},
        std::span<const std::byte> output = {})
      : control_(control), options_(options), buffers_{input, output} {}

  // For work that differs between iterations. All the calls then get the same number of iterations,
  // so that they do the same work.
  Timer(const ControlComm* control, TimingOptions options, IterationCallback onIteration)
      : control_(control), options_(options), onIteration_(std::move(onIteration)) {}

  // Both functions are collective.
  std::vector<Timing> run(std::span<const TimedCall> calls,
                          const RoundCallback& onRound = {}) const;
  PairedTiming runPair(std::function<void()> first, std::function<void()> second) const;

 private:
  double secondsPerIteration(const TimedCall& call, uint64_t iterations) const;
  uint64_t warmUp(const TimedCall& call) const;

  const ControlComm* control_;
  TimingOptions options_;
  TouchedBuffers buffers_;
  IterationCallback onIteration_;
};

}  // namespace hcomm::bench
