#include "speedups.h"

#include <cmath>

namespace hcomm::bench {
namespace {

bool isBaselineFor(const Entry& baseline, const Entry& contender) {
  if (baseline.name == kMpi) return contender.name != kMpi;
  return baseline.name == contender.name && baseline.algorithm == contender.algorithm &&
         baseline.submission == kAsQueued && contender.submission == kAsGraph;
}

std::optional<double> ratio(const Measurement& contender, const Measurement& baseline) {
  const auto timed = [](const Measurement& m) { return !m.route.fallback && m.microseconds > 0; };
  if (!timed(contender) || !timed(baseline)) return std::nullopt;
  return baseline.microseconds / contender.microseconds;
}

}  // namespace

std::optional<double> Speedup::geometricMean() const {
  double logSum = 0;
  for (const std::optional<double>& each : bySize) {
    if (!each) return std::nullopt;
    logSum += std::log(*each);
  }
  return std::exp(logSum / bySize.size());
}

std::vector<Speedup> speedupsIn(const Series& series) {
  const std::vector<Measurement>& field = series.heats.front().measurements;
  std::vector<Speedup> speedups;
  for (size_t baseline = 0; baseline < field.size(); ++baseline) {
    for (size_t contender = 0; contender < field.size(); ++contender) {
      Speedup speedup{field[contender].requested, field[baseline].requested};
      if (!isBaselineFor(speedup.baseline, speedup.contender)) continue;
      for (const Heat& heat : series.heats) {
        speedup.bySize.push_back(ratio(heat.measurements[contender], heat.measurements[baseline]));
      }
      speedups.push_back(std::move(speedup));
    }
  }
  return speedups;
}

}  // namespace hcomm::bench
