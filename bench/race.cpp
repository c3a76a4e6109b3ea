#include "race.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "checker.h"

namespace hcomm::bench {
namespace {

constexpr size_t kCacheLine = 64;
constexpr double kRoundSeconds = 0.01;
constexpr double kFewestIterations = 2;
constexpr double kMostIterations = 20'000;

// An ordinary number near 1 in every float type. A subnormal would be slow to add.
constexpr uint64_t kHarmlessWord = 0x3f3f'3f3f'3f3f'3f3c;

class Idle final : public Contender {
 public:
  Entry entry() const override { return {"idle"}; }
  void run(const Call& /*call*/, int /*times*/) override {}
};

// Buffers are whole pages, so in both of these a word that straddles the end is still ours.
void rewrite(std::span<std::byte> input, uint64_t iteration) {
  for (size_t at = 0; at < input.size(); at += kCacheLine) {
    *reinterpret_cast<volatile uint64_t*>(&input[at]) = kHarmlessWord + iteration % 4;
  }
}

void consume(std::span<const std::byte> output) {
  for (size_t at = 0; at < output.size(); at += kCacheLine) {
    [[maybe_unused]] const uint64_t word = *reinterpret_cast<const volatile uint64_t*>(&output[at]);
  }
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

// A contender's results, while they are being gathered.
struct Lane {
  Contender& contender;
  Measurement result;
  std::vector<double> samples;
};

}  // namespace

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

// The slowest rank's time, so that all ranks draw the same conclusions from it.
double Race::secondsPerIteration(Contender& contender, const Call& call,
                                 uint64_t iterations) const {
  const std::span<std::byte> input = call.inputBytes();
  const std::span<std::byte> output = call.outputBytes();
  team_.barrier();
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t iteration = 0; iteration < iterations; ++iteration) {
    rewrite(input, iteration);
    contender.run(call, method_.calls);
    consume(output);
  }
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  contender.settle();
  return 1e-9 * team_.max(elapsed.count()) / iterations;
}

// Returns the iterations for a round. Each contender has its own, as their speeds differ widely.
uint64_t Race::warmUp(Contender& contender, const Call& call) const {
  for (int i = 0; i < method_.warmups; ++i) runUntimed(contender, call);
  if (method_.iterations > 0) return method_.iterations;

  // A first trial of a short call mostly times the ranks leaving the barrier, so try again, longer.
  double iterations = kFewestIterations;
  for (double tried = 0; iterations > 2 * tried;) {
    tried = iterations;
    const double seconds = secondsPerIteration(contender, call, tried);
    iterations = std::clamp(kRoundSeconds / seconds, kFewestIterations, kMostIterations);
  }
  return iterations;
}

void Race::check(Contender& contender, const Call& call, Measurement& measurement) {
  if (call.collective.payload == Payload::kNone || !contender.isExact()) return;
  for (int i = 0; i < method_.checks; ++i) {
    const Checker checker(call, team_.seat(), ++seed_);
    checker.fillInput();
    checker.spoilOutput();
    team_.barrier();  // A put does not wait for its target to be ready.
    runUntimed(contender, call);
    // The sum travels through the library under test, which must not be able to erase our count.
    const uint64_t wrong = checker.countWrong();
    measurement.wrong = measurement.wrong.value_or(0) + std::max(wrong, team_.sum(wrong));
  }
}

Heat Race::run(const Call& call, const std::function<void(double)>& onRound) {
  Checker(call, team_.seat(), ++seed_).fillInput();
  std::vector<Lane> lanes;
  for (const auto& contender : contenders_) {
    Measurement result{contender->entry()};
    contender->prepare(call, method_.calls);
    check(*contender, call, result);
    result.iterations = warmUp(*contender, call);
    lanes.push_back({*contender, result});
  }

  Idle idle;
  const uint64_t idleIterations = warmUp(idle, call);
  double overhead = std::numeric_limits<double>::infinity();
  for (int round = 1; round <= method_.rounds; ++round) {
    overhead = std::min(overhead, secondsPerIteration(idle, call, idleIterations));
    for (auto& [contender, result, samples] : lanes) {
      runUntimed(contender, call);  // Takes the caches back from the previous contender.
      samples.push_back(secondsPerIteration(contender, call, result.iterations));
      if (!result.route.fallback) result.route = contender.lastRoute();  // A fallback sticks.
    }
    onRound(1.0 * round / method_.rounds);
  }

  Heat heat{call.total * call.type.bytes, call.count};
  for (auto& [contender, result, samples] : lanes) {
    result.counters = countOneIteration(contender, call);
    check(contender, call, result);
    if (team_.sum(result.route.fallback) > 0 && !result.route.fallback) {
      result.route = {"mixed", result.route.algorithm, true};
    }
    const double seconds = std::max(median(samples) - overhead, 0.0) / method_.calls;
    result.microseconds = seconds * 1e6;
    result.algorithmBandwidth = seconds > 0 ? heat.bytes / seconds / 1e9 : 0;
    result.busBandwidth =
        result.algorithmBandwidth * call.collective.busFactor(team_.seat().nranks);
    heat.measurements.push_back(result);
  }
  return heat;
}

}  // namespace hcomm::bench
