#include "timer.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

namespace hcomm::bench {
namespace {

constexpr size_t kCacheLine = 64;
constexpr double kRoundSeconds = 0.01;
constexpr double kMinIterations = 2;
constexpr double kMaxIterations = 20'000;

// These bits are a normal number in every float type. A subnormal would be slow to add.
constexpr uint64_t kInputWord = 0x3f3f'3f3f'3f3f'3f3c;

// Words are unaligned, because the input of an in-place call may start at any byte.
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

// Returns the slowest rank's time, so that all ranks choose the same number of iterations from it.
double Timer::secondsPerIteration(const TimedCall& call, uint64_t iterations) const {
  if (control_ != nullptr) control_->barrier();
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t iteration = 0; iteration < iterations; ++iteration) {
    const TouchedBuffers buffers = onIteration_ ? onIteration_(iteration) : buffers_;
    rewrite(buffers.input, iteration);
    call.run();
    consume(buffers.output);
  }
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  call.drain();
  return 1e-9 * (control_ != nullptr ? control_->max(elapsed.count()) : elapsed.count()) /
         iterations;
}

// Returns the iterations for a round. Each call has its own, as their speeds differ widely.
uint64_t Timer::warmUp(const TimedCall& call) const {
  for (int i = 0; i < options_.warmups; ++i) call.runUntimed();
  if (options_.iterations > 0) return options_.iterations;

  // A short measurement mostly times the ranks leaving the barrier, so repeat it with more
  // iterations until the estimate stops doubling.
  double iterations = kMinIterations;
  for (double tried = 0; iterations > 2 * tried;) {
    tried = iterations;
    const double seconds = secondsPerIteration(call, tried);
    iterations = std::clamp(kRoundSeconds / seconds, kMinIterations, kMaxIterations);
  }
  return iterations;
}

std::vector<Timing> Timer::run(std::span<const TimedCall> calls,
                               const RoundCallback& onRound) const {
  std::vector<Timing> timings;
  for (const TimedCall& call : calls) timings.push_back({warmUp(call)});

  const TimedCall idle{[] {}};
  uint64_t idleIterations = 0;
  if (onIteration_) {
    idleIterations = std::ranges::min(timings, {}, &Timing::iterations).iterations;
    for (Timing& timing : timings) timing.iterations = idleIterations;
  } else {
    idleIterations = warmUp(idle);
  }
  double overhead = std::numeric_limits<double>::infinity();
  for (int round = 1; round <= options_.rounds; ++round) {
    overhead = std::min(overhead, secondsPerIteration(idle, idleIterations));
    for (size_t i = 0; i < calls.size(); ++i) {
      calls[i].runUntimed();  // Refills the caches, which hold the previous call's data.
      timings[i].byRound.push_back(secondsPerIteration(calls[i], timings[i].iterations));
    }
    if (onRound) onRound(1.0 * round / options_.rounds);
  }
  for (Timing& timing : timings) timing.seconds = std::max(median(timing.byRound) - overhead, 0.0);
  return timings;
}

PairedTiming Timer::runPair(std::function<void()> first, std::function<void()> second) const {
  const TimedCall calls[] = {{std::move(first)}, {std::move(second)}};
  const std::vector<Timing> timings = run(calls);
  std::vector<double> ratios = timings[0].byRound;
  for (size_t round = 0; round < ratios.size(); ++round) ratios[round] /= timings[1].byRound[round];
  return {timings[0].seconds, timings[1].seconds, median(ratios)};
}

}  // namespace hcomm::bench
