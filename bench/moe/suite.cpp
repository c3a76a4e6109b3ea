#include "moe/suite.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "progress.h"
#include "table.h"

namespace hcomm::bench {
namespace {

using Json = nlohmann::ordered_json;

const char* nameOf(MoeOperation exchange) {
  return exchange == MoeOperation::kA2eE2a ? "a2e+e2a" : "dispatch+combine";
}

uint64_t countWrong(MoeLayer& layer, const TimedCall& timedCall, const ControlComm& control,
                    int checks) {
  uint64_t wrong = 0;
  for (int i = 0; i < checks; ++i) {
    layer.reset();
    timedCall.runUntimed();
    wrong += layer.countWrong();
  }
  // The sum travels through the library under test, which must not be able to erase our count.
  return std::max(wrong, control.sum(wrong));
}

// Adds a record for each backend.
void measure(const MoeShape& shape, const Options& options, const ControlComm& control,
             const MpiSession* mpi, const std::function<void(double)>& onRound, Json& records) {
  MoeLayer layer(shape, control.self());
  MoeBackends backends = mpi != nullptr ? mpi->backendsFor(layer) : MoeBackends();
  for (const Engine& engine : options.engines) backends.push_back(makeHcommBackend(layer, engine));

  std::vector<TimedCall> timedCalls;
  std::vector<uint64_t> wrong;
  for (const auto& backend : backends) {
    timedCalls.push_back({[&] { backend->run(); }, [&] { backend->drain(); }});
    wrong.push_back(countWrong(layer, timedCalls.back(), control, options.timing.checks));
  }
  const std::vector<Timing> timings =
      Timer(&control, options.timing, layer.input(), layer.output()).run(timedCalls, onRound);
  for (size_t i = 0; i < backends.size(); ++i) {
    wrong[i] += countWrong(layer, timedCalls[i], control, options.timing.checks);
    records.push_back({
        {"operation", nameOf(shape.operation)},
        {"tokens", shape.tokens},
        {"hidden", shape.hidden},
        {"topk", shape.topk},
        {"contender", backends[i]->name()},
        {"time_us", timings[i].seconds * 1e6},
        {"speedup", mpi != nullptr ? Json(timings[0].seconds / timings[i].seconds) : Json()},
        {"wrong", options.timing.checks > 0 ? Json(wrong[i]) : Json()},
    });
  }
}

std::string cellOf(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_number_float()) return value.is_null() ? "-" : value.dump();
  std::ostringstream text;
  text << std::fixed << std::setprecision(2) << value.get<double>();
  return text.str();
}

void printRecords(const Json& records) {
  Row heading;
  for (const auto& field : records.front().items()) heading.push_back(field.key());
  std::vector<Row> rows;
  for (const Json& record : records) {
    std::transform(record.begin(), record.end(), std::back_inserter(rows.emplace_back()), cellOf);
  }
  printTable(std::cout, {heading}, rows);
}

}  // namespace

uint64_t measureLayers(const Options& options, const ControlComm& control, const MpiSession* mpi) {
  Json records = Json::array();
  Progress progress;
  for (size_t index = 0; index < options.layers.size(); ++index) {
    const MoeShape& shape = options.layers[index];
    const auto showProgress = [&](double ofLayer) {
      if (control.isRoot())
        progress.show((index + ofLayer) / options.layers.size(), nameOf(shape.operation));
    };
    measure(shape, options, control, mpi, showProgress, records);
  }
  progress.erase();

  const int nranks = control.self().nranks;
  if (control.isRoot() && options.format == Format::kJson) {
    const Json library = mpi != nullptr ? Json(mpi->library()) : Json();
    std::cout << Json{{"nranks", nranks}, {"mpi", library}, {"results", records}}.dump(2) << '\n';
  } else if (control.isRoot()) {
    std::cout << "# bfloat16, " << nranks << " ranks"
              << (mpi != nullptr ? "; the speed-up is over " + mpi->library() : "") << '\n';
    printRecords(records);
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");

  uint64_t wrong = 0;
  for (const Json& record : records)
    wrong += record["wrong"].is_null() ? 0 : record["wrong"].get<uint64_t>();
  return wrong;
}

}  // namespace hcomm::bench
