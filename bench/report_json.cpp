#include <nlohmann/json.hpp>

#include "report.h"

namespace hcomm::bench {
namespace {

using Json = nlohmann::ordered_json;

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
      {"requested", measurement.requested},
      {"fallback", measurement.route.fallback},
      {"algorithm", measurement.route.algorithm},
      {"iterations", measurement.iterations},
      {"time_us", measurement.microseconds},
      {"algbw_gbps", measurement.algorithmBandwidth},
      {"busbw_gbps", measurement.busBandwidth},
      {"wrong", measurement.wrong ? Json(*measurement.wrong) : Json()},
      {"counters", counters},
  };
}

}  // namespace

void printJson(std::ostream& out, const Setting& setting, std::span<const Series> run) {
  Json results = Json::array();
  for (const Series& series : run) {
    for (const Heat& heat : series.heats) {
      for (const Measurement& measurement : heat.measurements) {
        results.push_back(recordOf(series.workload, heat, measurement));
      }
    }
  }
  const Json document{{"nranks", setting.nranks},
                      {"window", setting.window},
                      {"stream", setting.stream},
                      {"results", std::move(results)}};
  out << document.dump(2) << '\n';
}

}  // namespace hcomm::bench
