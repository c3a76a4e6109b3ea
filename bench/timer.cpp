#include "timer.h"

#include <algorithm>
#include <chrono>
#include <limits>

namespace hcomm::bench {
namespace {

constexpr size_t kCacheLine = 64;
constexpr double kRoundSeconds = 0.01;
constexpr double kMinIterations = 2;
constexpr double kMaxIterations = 20'000;

// An ordinary number near 1 in every float type. A subnormal would be slow to add.
constexpr uint64_t kInputWord = 0x3f3f'3f3f'3f3f'3f3c;

// In place, a block may start at any byte.
using Word [[gnu::aligned(1)]] = uint64_t;

void rewrite(std::span<std::byte> input, uint64_t iteration) {
  for (size_t at = 0; at < input.size(); at += kCacheLine) {
    *reinterpret_cast<volatile Word*>(&input[at]) = kInputWord + iteration % 4;
  }
}

void consume(std::span<const std::byte> output) {
  for (size_t at = 0; at < output.size(); at += kCacheLine) {
    [[maybe_unused]] const uint64_t word = *reinterpret_cast<const volatile Word*>(&output[at]);
  }
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace

// The slowest rank's time, so that all ranks draw the same conclusions from it.
double Timer::secondsPerIteration(const TimedCall& timedCall, uint64_t iterations) const {
  control_.barrier();
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t iteration = 0; iteration < iterations; ++iteration) {
    rewrite(input_, iteration);
    timedCall.run();
    consume(output_);
  }
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  timedCall.drain();
  return 1e-9 * control_.max(elapsed.count()) / iterations;
}

// Returns the iterations for a round. Each entrant has its own, as their speeds differ widely.
uint64_t Timer::warmUp(const TimedCall& timedCall) const {
  for (int i = 0; i < options_.warmups; ++i) timedCall.runUntimed();
  if (options_.iterations > 0) return options_.iterations;

  // A first trial of a short call mostly times the ranks leaving the barrier, so try again, longer.
  double iterations = kMinIterations;
  for (double tried = 0; iterations > 2 * tried;) {
    tried = iterations;
    const double seconds = secondsPerIteration(timedCall, tried);
    iterations = std::clamp(kRoundSeconds / seconds, kMinIterations, kMaxIterations);
  }
  return iterations;
}

std::vector<Timing> Timer::run(std::span<const TimedCall> timedCalls,
                               const std::function<void(double)>& onRound) const {
  std::vector<Timing> timings;
  for (const TimedCall& timedCall : timedCalls) timings.push_back({warmUp(timedCall)});

  const TimedCall idle{[] {}, [] {}};
  const uint64_t idleIterations = warmUp(idle);
  double overhead = std::numeric_limits<double>::infinity();
  std::vector<std::vector<double>> samples(timedCalls.size());
  for (int round = 1; round <= options_.rounds; ++round) {
    overhead = std::min(overhead, secondsPerIteration(idle, idleIterations));
    for (size_t i = 0; i < timedCalls.size(); ++i) {
      timedCalls[i].runUntimed();  // Takes the caches back from the previous entrant.
      samples[i].push_back(secondsPerIteration(timedCalls[i], timings[i].iterations));
    }
    onRound(1.0 * round / options_.rounds);
  }
  for (size_t i = 0; i < timedCalls.size(); ++i) {
    timings[i].seconds = std::max(median(samples[i]) - overhead, 0.0);
  }
  return timings;
}

}  // namespace hcomm::bench
