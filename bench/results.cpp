#include "results.h"

#include <cmath>

namespace hcomm::bench {
namespace {

bool isBaselineFor(const BackendId& baseline, const BackendId& backend) {
  if (baseline.name == kMpi) return backend.name != kMpi;
  return baseline.name == backend.name && baseline.algorithm == backend.algorithm &&
         baseline.submission == kAsQueued && backend.submission == kAsGraph;
}

std::optional<double> ratio(const Measurement& backend, const Measurement& baseline) {
  const auto timed = [](const Measurement& m) {
    return !m.selection.fallback && m.microseconds > 0;
  };
  if (!timed(backend) || !timed(baseline)) return std::nullopt;
  return baseline.microseconds / backend.microseconds;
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

std::vector<Speedup> speedupsIn(const Sweep& sweep) {
  const std::vector<Measurement>& first = sweep.sizes.front().measurements;
  std::vector<Speedup> speedups;
  for (size_t baseline = 0; baseline < first.size(); ++baseline) {
    for (size_t backend = 0; backend < first.size(); ++backend) {
      Speedup speedup{first[backend].requested, first[baseline].requested};
      if (!isBaselineFor(speedup.baseline, speedup.backend)) continue;
      for (const SizeResult& size : sweep.sizes) {
        speedup.bySize.push_back(ratio(size.measurements[backend], size.measurements[baseline]));
      }
      speedups.push_back(std::move(speedup));
    }
  }
  return speedups;
}

}  // namespace hcomm::bench
