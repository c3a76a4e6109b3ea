#include "bench_driver.h"

#include <algorithm>

namespace hcomm::bench {
namespace {

void runUntimed(Backend& backend) {
  backend.run();
  backend.drain();
}

std::vector<Counter> countOneIteration(Backend& backend) {
  const std::vector<Counter> before = backend.counters();
  runUntimed(backend);
  std::vector<Counter> counters = backend.counters();
  for (size_t i = 0; i < counters.size(); ++i) counters[i].value -= before[i].value;
  return counters;
}

}  // namespace

void BenchDriver::check(Backend& backend, CheckedData& data, Measurement& measurement) {
  // One check takes enough calls to meet every root, and more than one size.
  const size_t calls = std::min<size_t>(data.distinctCalls(), std::max(control_.self().nranks, 2));
  for (size_t i = 0; backend.isExact() && i < checks_ * calls; ++i) {
    data.select(i);
    data.reset(++seed_);
    control_.barrier();  // A put does not wait for its target to be ready.
    runUntimed(backend);
    // The sum goes through the library under test, so a fault there must not hide this rank's
    // count.
    const uint64_t wrong = data.countWrong();
    measurement.wrong = measurement.wrong.value_or(0) + std::max(wrong, control_.sum(wrong));
  }
}

std::vector<Measurement> BenchDriver::run(const Backends& backends, CheckedData& data,
                                          const RoundCallback& onRound) {
  data.reset(++seed_);
  std::vector<Measurement> results;
  results.reserve(backends.size());  // The calls below keep references to the elements.
  std::vector<TimedCall> calls;
  for (const auto& each : backends) {
    Backend& backend = *each;
    Measurement& result = results.emplace_back(Measurement{backend.id()});
    check(backend, data, result);
    const auto drain = [&] {
      backend.drain();
      // A fallback in any round is reported, even if later rounds have none.
      if (!result.selection.fallback) result.selection = backend.lastSelection();
    };
    calls.push_back({[&] { backend.run(); }, drain});
  }
  const auto select = [&](uint64_t iteration) {
    data.select(iteration);
    return TouchedBuffers{data.input(), data.output()};
  };
  const Timer timer = data.distinctCalls() > 1
                          ? Timer(&control_, timing_, select)
                          : Timer(&control_, timing_, data.input(), data.output());
  const std::vector<Timing> timings = timer.run(calls, onRound);

  for (size_t i = 0; i < backends.size(); ++i) {
    Measurement& result = results[i];
    result.iterations = timings[i].iterations;
    result.microseconds = timings[i].seconds * 1e6;
    data.select(0);
    result.counters = countOneIteration(*backends[i]);
    check(*backends[i], data, result);
    if (control_.sum(result.selection.fallback) > 0 && !result.selection.fallback) {
      result.selection = {"mixed", result.selection.algorithm, true};
    }
  }
  return results;
}

}  // namespace hcomm::bench
