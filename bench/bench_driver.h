// Times and checks the backends on one call.
#pragma once

#include <cstdint>
#include <functional>

#include "backend.h"
#include "results.h"
#include "timer.h"

namespace hcomm::bench {

struct DriverOptions : TimingOptions {
  int calls = 1;   // Per iteration.
  int checks = 1;  // Checked calls before the timing, and again after it.
};

class BenchDriver {
 public:
  BenchDriver(const ControlComm& control, const Backends& backends, DriverOptions timing)
      : control_(control), backends_(backends), options_(timing) {}

  // Collective. After each round, `onRound` gets the fraction that is done.
  SizeResult run(const Call& call, const std::function<void(double)>& onRound);

 private:
  void runUntimed(Backend& backend, const Call& call) const;
  std::vector<Counter> countOneIteration(Backend& backend, const Call& call) const;
  void check(Backend& backend, const Call& call, Measurement& measurement);

  const ControlComm& control_;
  const Backends& backends_;
  DriverOptions options_;
  uint64_t seed_ = 0;
};

}  // namespace hcomm::bench
