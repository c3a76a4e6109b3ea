#include "bench_driver.h"

#include <algorithm>

#include "checker.h"

namespace hcomm::bench {

void BenchDriver::runUntimed(Backend& backend, const Call& call) const {
  backend.run(call, options_.calls);
  backend.drain();
}

std::vector<Counter> BenchDriver::countOneIteration(Backend& backend, const Call& call) const {
  const std::vector<Counter> before = backend.counters();
  runUntimed(backend, call);
  std::vector<Counter> counters = backend.counters();
  for (size_t i = 0; i < counters.size(); ++i) counters[i].value -= before[i].value;
  return counters;
}

void BenchDriver::check(Backend& backend, const Call& call, Measurement& measurement) {
  if (call.collective.payload == Payload::kNone || !backend.isExact()) return;
  for (int i = 0; i < options_.checks; ++i) {
    const Checker checker(call, control_.self(), ++seed_);
    checker.poisonOutput();
    checker.fillInput();  // Second, as it may lie in the output.
    control_.barrier();   // A put does not wait for its target to be ready.
    runUntimed(backend, call);
    // The sum travels through the library under test, which must not be able to erase our count.
    const uint64_t wrong = checker.countWrong();
    measurement.wrong = measurement.wrong.value_or(0) + std::max(wrong, control_.sum(wrong));
  }
}

SizeResult BenchDriver::run(const Call& call, const std::function<void(double)>& onRound) {
  Checker(call, control_.self(), ++seed_).fillInput();
  SizeResult sizeResult{call.total * call.type.bytes, call.count};
  sizeResult.measurements.reserve(backends_.size());
  std::vector<TimedCall> timedCalls;
  for (const auto& each : backends_) {
    Backend& backend = *each;
    Measurement& result = sizeResult.measurements.emplace_back(Measurement{backend.id()});
    backend.prepare(call, options_.calls);
    check(backend, call, result);
    const auto drain = [&] {
      backend.drain();
      if (!result.selection.fallback)
        result.selection = backend.lastSelection();  // A fallback sticks.
    };
    timedCalls.push_back({[&] { backend.run(call, options_.calls); }, drain});
  }
  // The buffers have a word to spare.
  const std::vector<Timing> timings =
      Timer(&control_, options_, call.inputBytes(), call.outputBytes()).run(timedCalls, onRound);

  for (size_t i = 0; i < backends_.size(); ++i) {
    Measurement& result = sizeResult.measurements[i];
    result.iterations = timings[i].iterations;
    result.counters = countOneIteration(*backends_[i], call);
    check(*backends_[i], call, result);
    if (control_.sum(result.selection.fallback) > 0 && !result.selection.fallback) {
      result.selection = {"mixed", result.selection.algorithm, true};
    }
    const double seconds = timings[i].seconds / options_.calls;
    result.microseconds = seconds * 1e6;
    result.algorithmBandwidth = seconds > 0 ? sizeResult.bytes / seconds / 1e9 : 0;
    result.busBandwidth =
        result.algorithmBandwidth * call.collective.busFactor(control_.self().nranks);
  }
  return sizeResult;
}

}  // namespace hcomm::bench
