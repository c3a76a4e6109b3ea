#include <iostream>
#include <nlohmann/json.hpp>

#include "report.h"

namespace hcomm::bench {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json orNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json recordOf(const Sweep& sweep, const Speedup& speedup) {
  Json sizes = Json::array();
  for (size_t i = 0; i < sweep.sizes.size(); ++i) {
    sizes.push_back({{"size", sweep.sizes[i].bytes}, {"speedup", orNull(speedup.bySize[i])}});
  }
  return {
      {"collective", sweep.workload.collective.name},
      {"type", sweep.workload.type.name},
      {"op", sweep.workload.op.name},
      {"contender", speedup.backend.label()},
      {"baseline", speedup.baseline.label()},
      {"geomean", orNull(speedup.geometricMean())},
      {"sizes", sizes},
  };
}

Json recordOf(const Workload& workload, const SizeResult& size, const Measurement& measurement) {
  Json counters = Json::object();
  for (const auto& [name, value] : measurement.counters) counters[std::string(name)] = value;
  return {
      {"collective", workload.collective.name},
      {"type", workload.type.name},
      {"op", workload.op.name},
      {"size", size.bytes},
      {"count", size.count},
      {"engine", measurement.selection.engine},
      {"requested", measurement.requested.name},
      {"requested_algorithm", orNull(measurement.requested.algorithm)},
      {"submission", orNull(measurement.requested.submission)},
      {"fallback", measurement.selection.fallback},
      {"algorithm", measurement.selection.algorithm},
      {"iterations", measurement.iterations},
      {"time_us", measurement.microseconds},
      {"algbw_gbps", measurement.algorithmBandwidth},
      {"busbw_gbps", measurement.busBandwidth},
      {"wrong", orNull(measurement.wrong)},
      {"counters", counters},
  };
}

}  // namespace

void printJson(const RunInfo& info, std::span<const Sweep> run) {
  Json results = Json::array();
  Json speedups = Json::array();
  for (const Sweep& sweep : run) {
    for (const Speedup& speedup : speedupsIn(sweep)) speedups.push_back(recordOf(sweep, speedup));
    for (const SizeResult& size : sweep.sizes) {
      for (const Measurement& measurement : size.measurements) {
        results.push_back(recordOf(sweep.workload, size, measurement));
      }
    }
  }
  const Json document{{"nranks", info.nranks},
                      {"window", info.options.window},
                      {"in_place", info.options.inPlace},
                      {"offset", info.options.offset},
                      {"vary", info.options.variation.size},
                      {"rotate_root", info.options.variation.root},
                      {"stream", info.options.onStream()},
                      {"calls", info.options.calls},
                      {"mpi", orNull(info.mpi)},
                      {"results", std::move(results)},
                      {"speedups", std::move(speedups)}};
  std::cout << document.dump(2) << '\n';
}

}  // namespace hcomm::bench
