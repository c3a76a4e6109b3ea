#include "moe/suite.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "progress.h"
#include "text.h"

namespace hcomm::bench {
namespace {

using Json = nlohmann::ordered_json;

const char* nameOf(MoeOperation operation) {
  return operation == MoeOperation::kA2eE2a ? "a2e+e2a" : "dispatch+combine";
}

// `baseline` is the first MPI backend's result, or null without MPI.
Json recordOf(const MoeShape& shape, const Measurement& result, const Measurement* baseline) {
  const Selection& ran = result.selection;
  return {
      {"operation", nameOf(shape.operation)},
      {"tokens", shape.tokens},
      {"hidden", shape.hidden},
      {"topk", shape.topk},
      {"contender", ran.fallback ? ran.engine + "(fallback)" : result.requested.name},
      {"time_us", result.microseconds},
      {"speedup", baseline ? Json(baseline->microseconds / result.microseconds) : Json()},
      {"wrong", result.wrong ? Json(*result.wrong) : Json()},
  };
}

std::string cellOf(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number_float()) return twoDecimals(value);
  return value.is_null() ? "-" : value.dump();
}

void printRecords(const Json& records) {
  Row heading;
  for (const auto& field : records.front().items()) heading.push_back(field.key());
  std::vector<Row> rows;
  for (const Json& record : records) {
    std::transform(record.begin(), record.end(), std::back_inserter(rows.emplace_back()), cellOf);
  }
  printTable({heading}, rows);
}

}  // namespace

uint64_t runMoeSuite(const Options& options, const ControlComm& control, const MpiSession* mpi) {
  BenchDriver driver(control, options.timing, options.checks);
  Progress progress(control.isRoot());
  Json records = Json::array();
  uint64_t wrong = 0;
  for (size_t index = 0; index < options.moeShapes.size(); ++index) {
    const MoeShape& shape = options.moeShapes[index];
    MoeLayer layer(shape, control.self());
    Backends backends = mpi != nullptr ? mpi->backendsFor(layer) : Backends();
    for (const Engine& engine : options.engines) {
      backends.push_back(makeHcommBackend(layer, engine));
    }
    const std::vector<Measurement> results = driver.run(backends, layer, [&](double done) {
      progress.show((index + done) / options.moeShapes.size(), nameOf(shape.operation));
    });
    for (const Measurement& result : results) {
      records.push_back(recordOf(shape, result, mpi != nullptr ? &results.front() : nullptr));
      wrong += result.wrong.value_or(0);
    }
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
  flushOutput();
  return wrong;
}

}  // namespace hcomm::bench
