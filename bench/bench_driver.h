// Times several backends on the same data, and checks their results.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend.h"
#include "results.h"
#include "timer.h"

namespace hcomm::bench {

// The buffers that the backends work on, and what they must hold afterwards.
class CheckedData {
 public:
  virtual ~CheckedData() = default;

  // If the calls differ between iterations, the functions after these two apply to the selected
  // one.
  virtual size_t distinctCalls() const { return 1; }
  virtual void select(uint64_t /*iteration*/) {}

  virtual std::span<std::byte> input() = 0;
  virtual std::span<const std::byte> output() const = 0;

  // Fills the input, and makes the output wrong so that an element which a call leaves alone is
  // noticed. Every rank gets the same seed.
  virtual void reset(uint64_t seed) = 0;
  virtual uint64_t countWrong() const = 0;
};

class BenchDriver {
 public:
  // Each backend is checked `checks` times before the timing, and as often after it.
  BenchDriver(const ControlComm& control, TimingOptions timing, int checks)
      : control_(control), timing_(timing), checks_(checks) {}

  // Returns one measurement for each backend, with the time of one Backend::run(). It is
  // collective.
  std::vector<Measurement> run(const Backends& backends, CheckedData& data,
                               const RoundCallback& onRound);

 private:
  void check(Backend& backend, CheckedData& data, Measurement& measurement);

  const ControlComm& control_;
  TimingOptions timing_;
  int checks_;
  uint64_t seed_ = 0;
};

}  // namespace hcomm::bench
