#include <nlohmann/json.hpp>

#include "report.h"
#include "speedups.h"

namespace hcomm::bench {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json orNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json recordOf(const Series& series, const Speedup& speedup) {
  Json sizes = Json::array();
  for (size_t i = 0; i < series.heats.size(); ++i) {
    sizes.push_back({{"size", series.heats[i].bytes}, {"speedup", orNull(speedup.bySize[i])}});
  }
  return {
      {"collective", series.workload.collective.name},
      {"type", series.workload.type.name},
      {"op", series.workload.op.name},
      {"contender", speedup.contender.label()},
      {"baseline", speedup.baseline.label()},
      {"geomean", orNull(speedup.geometricMean())},
      {"sizes", sizes},
  };
}

Json recordOf(const Workload& workload, const Heat& heat, const Measurement& measurement) {
  Json counters = Json::object();
  for (const auto& [name, value] : measurement.counters) counters[std::string(name)] = value;
  return {
      {"collective", workload.collective.name},
      {"type", workload.type.name},
      {"op", workload.op.name},
      {"size", heat.bytes},
      {"count", heat.count},
      {"engine", measurement.route.engine},
      {"requested", measurement.requested.name},
      {"requested_algorithm", orNull(measurement.requested.algorithm)},
      {"submission", orNull(measurement.requested.submission)},
      {"fallback", measurement.route.fallback},
      {"algorithm", measurement.route.algorithm},
      {"iterations", measurement.iterations},
      {"time_us", measurement.microseconds},
      {"algbw_gbps", measurement.algorithmBandwidth},
      {"busbw_gbps", measurement.busBandwidth},
      {"wrong", orNull(measurement.wrong)},
      {"counters", counters},
  };
}

}  // namespace

void printJson(std::ostream& out, const Setting& setting, std::span<const Series> run) {
  Json results = Json::array();
  Json speedups = Json::array();
  for (const Series& series : run) {
    for (const Speedup& speedup : speedupsIn(series)) speedups.push_back(recordOf(series, speedup));
    for (const Heat& heat : series.heats) {
      for (const Measurement& measurement : heat.measurements) {
        results.push_back(recordOf(series.workload, heat, measurement));
      }
    }
  }
  const Json document{{"nranks", setting.nranks},       {"window", setting.window},
                      {"in_place", setting.inPlace},    {"offset", setting.offset},
                      {"stream", setting.stream},       {"calls", setting.calls},
                      {"mpi", orNull(setting.mpi)},     {"results", std::move(results)},
                      {"speedups", std::move(speedups)}};
  out << document.dump(2) << '\n';
}

}  // namespace hcomm::bench
