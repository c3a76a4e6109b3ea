#include "moe/suite.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "progress.h"
#include "table.h"

namespace hcomm::bench {
namespace {

using Json = nlohmann::ordered_json;

const char* nameOf(Exchange exchange) {
  return exchange == Exchange::kRoundTrip ? "a2e+e2a" : "dispatch+combine";
}

uint64_t countWrong(Layer& layer, const Entrant& entrant, const Team& team, int checks) {
  uint64_t wrong = 0;
  for (int i = 0; i < checks; ++i) {
    layer.reset();
    entrant.runUntimed();
    wrong += layer.countWrong();
  }
  // The sum travels through the library under test, which must not be able to erase our count.
  return std::max(wrong, team.sum(wrong));
}

// Adds a record for each contender.
void measure(const LayerShape& shape, const Options& options, const Team& team,
             const MpiSession* mpi, const std::function<void(double)>& onRound, Json& records) {
  Layer layer(shape, team.seat());
  MoeContenders contenders = mpi != nullptr ? mpi->contendersFor(layer) : MoeContenders();
  for (const Engine& engine : options.engines)
    contenders.push_back(engineContenderFor(layer, engine));

  std::vector<Entrant> entrants;
  std::vector<uint64_t> wrong;
  for (const auto& contender : contenders) {
    entrants.push_back({[&] { contender->run(); }, [&] { contender->settle(); }});
    wrong.push_back(countWrong(layer, entrants.back(), team, options.method.checks));
  }
  const std::vector<Timing> timings =
      Timer(team, options.method, layer.input(), layer.output()).race(entrants, onRound);
  for (size_t i = 0; i < contenders.size(); ++i) {
    wrong[i] += countWrong(layer, entrants[i], team, options.method.checks);
    records.push_back({
        {"operation", nameOf(shape.exchange)},
        {"tokens", shape.tokens},
        {"hidden", shape.hidden},
        {"topk", shape.topk},
        {"contender", contenders[i]->name()},
        {"time_us", timings[i].seconds * 1e6},
        {"speedup", mpi != nullptr ? Json(timings[0].seconds / timings[i].seconds) : Json()},
        {"wrong", options.method.checks > 0 ? Json(wrong[i]) : Json()},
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

uint64_t measureLayers(const Options& options, const Team& team, const MpiSession* mpi) {
  Json records = Json::array();
  Progress progress;
  for (size_t index = 0; index < options.layers.size(); ++index) {
    const LayerShape& shape = options.layers[index];
    const auto showProgress = [&](double ofLayer) {
      if (team.leads())
        progress.show((index + ofLayer) / options.layers.size(), nameOf(shape.exchange));
    };
    measure(shape, options, team, mpi, showProgress, records);
  }
  progress.erase();

  const int nranks = team.seat().nranks;
  if (team.leads() && options.format == Format::kJson) {
    const Json library = mpi != nullptr ? Json(mpi->library()) : Json();
    std::cout << Json{{"nranks", nranks}, {"mpi", library}, {"results", records}}.dump(2) << '\n';
  } else if (team.leads()) {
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
