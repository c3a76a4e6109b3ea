// Times two backends in turn, so that the machine's noise falls on both alike.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace hcomm::bench {

// Medians over the bouts.
struct PairedTiming {
  double firstSeconds, secondSeconds;
  double ratio;  // First over second, bout by bout.
};

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// In each bout, each backend is warmed by one call and then timed over `calls` more.
inline PairedTiming timePair(const std::function<void()>& first,
                             const std::function<void()>& second, int rounds, int calls) {
  const auto secondsOf = [calls](const std::function<void()>& backend) {
    backend();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) backend();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  std::vector<double> firsts, seconds, ratios;
  for (int round = 0; round < rounds; ++round) {
    firsts.push_back(secondsOf(first));
    seconds.push_back(secondsOf(second));
    ratios.push_back(firsts.back() / seconds.back());
  }
  return {median(firsts), median(seconds), median(ratios)};
}

}  // namespace hcomm::bench
