#include "race.h"

#include <algorithm>

#include "checker.h"

namespace hcomm::bench {

void Race::runUntimed(Contender& contender, const Call& call) const {
  contender.run(call, method_.calls);
  contender.settle();
}

std::vector<Counter> Race::countOneIteration(Contender& contender, const Call& call) const {
  const std::vector<Counter> before = contender.counters();
  runUntimed(contender, call);
  std::vector<Counter> counters = contender.counters();
  for (size_t i = 0; i < counters.size(); ++i) counters[i].value -= before[i].value;
  return counters;
}

void Race::check(Contender& contender, const Call& call, Measurement& measurement) {
  if (call.collective.payload == Payload::kNone || !contender.isExact()) return;
  for (int i = 0; i < method_.checks; ++i) {
    const Checker checker(call, team_.seat(), ++seed_);
    checker.spoilOutput();
    checker.fillInput();  // Second, as it may lie in the output.
    team_.barrier();      // A put does not wait for its target to be ready.
    runUntimed(contender, call);
    // The sum travels through the library under test, which must not be able to erase our count.
    const uint64_t wrong = checker.countWrong();
    measurement.wrong = measurement.wrong.value_or(0) + std::max(wrong, team_.sum(wrong));
  }
}

Heat Race::run(const Call& call, const std::function<void(double)>& onRound) {
  Checker(call, team_.seat(), ++seed_).fillInput();
  Heat heat{call.total * call.type.bytes, call.count};
  heat.measurements.reserve(contenders_.size());
  std::vector<Entrant> entrants;
  for (const auto& each : contenders_) {
    Contender& contender = *each;
    Measurement& result = heat.measurements.emplace_back(Measurement{contender.entry()});
    contender.prepare(call, method_.calls);
    check(contender, call, result);
    const auto settle = [&] {
      contender.settle();
      if (!result.route.fallback) result.route = contender.lastRoute();  // A fallback sticks.
    };
    entrants.push_back({[&] { contender.run(call, method_.calls); }, settle});
  }
  // The buffers have a word to spare.
  const std::vector<Timing> timings =
      Timer(team_, method_, call.inputBytes(), call.outputBytes()).race(entrants, onRound);

  for (size_t i = 0; i < contenders_.size(); ++i) {
    Measurement& result = heat.measurements[i];
    result.iterations = timings[i].iterations;
    result.counters = countOneIteration(*contenders_[i], call);
    check(*contenders_[i], call, result);
    if (team_.sum(result.route.fallback) > 0 && !result.route.fallback) {
      result.route = {"mixed", result.route.algorithm, true};
    }
    const double seconds = timings[i].seconds / method_.calls;
    result.microseconds = seconds * 1e6;
    result.algorithmBandwidth = seconds > 0 ? heat.bytes / seconds / 1e9 : 0;
    result.busBandwidth =
        result.algorithmBandwidth * call.collective.busFactor(team_.seat().nranks);
  }
  return heat;
}

}  // namespace hcomm::bench
