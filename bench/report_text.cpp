#include <array>
#include <sstream>

#include "report.h"
#include "sizes.h"
#include "speedups.h"
#include "table.h"

namespace hcomm::bench {
namespace {

struct CounterColumn {
  std::string_view counter;
  const char* upperHeading;
  const char* lowerHeading;
};

// The others are zero on a warm call, or follow from these. JSON has them all.
constexpr std::array kCounterColumns = std::to_array<CounterColumn>({
    {"doorbells", "", "doorbells"},
    {"tasks_expanded", "tasks", "expanded"},
    {"tasks_executed", "tasks", "executed"},
    {"cache_hits", "cache", "hits"},
    {"instructions", "CCU", "instructions"},
    {"bytes_read", "bytes", "read"},
    {"bytes_written", "bytes", "written"},
});

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string timeOf(const Measurement& measurement) { return fixed(measurement.microseconds, 2); }

std::string wrongCell(std::optional<uint64_t> wrong) {
  return wrong ? std::to_string(*wrong) : "N/A";
}

// The engine that ran always comes first.
std::string engineCell(const Measurement& measurement) {
  const Route& route = measurement.route;
  const Entry& requested = measurement.requested;
  if (!route.fallback && route.engine == requested.name) return requested.label();
  return requested.spell(route) + "(for:" + requested.label() + ")";
}

void printTitle(std::ostream& out, const Setting& setting, const Series& series) {
  out << "# " << describe(series.workload) << ": " << setting.nranks
      << (setting.nranks == 1 ? " rank, " : " ranks, ")
      << (series.workload.window ? "window" : "ordinary") << " buffers, "
      << (setting.stream ? "on a stream" : "blocking");
  if (setting.inPlace) out << ", in place";
  if (setting.offset != 0) out << ", offset by " << setting.offset << " bytes";
  if (setting.calls > 1) out << ", " << setting.calls << " calls at a time";
  if (!setting.mpi.empty()) {
    const bool ran = series.heats.front().measurements.back().requested.name == kMpi;
    out << "\n# MPI is " << setting.mpi << (ran ? "" : ", which has no equivalent of this");
  }
  out << "\n#\n";
}

void printTimes(std::ostream& out, const Series& series) {
  Row heading{"size"};
  for (const Measurement& each : series.heats.front().measurements) {
    heading.push_back(each.requested.label());
  }
  heading.emplace_back("#wrong");

  bool anyFallback = false;
  std::vector<Row> rows;
  for (const Heat& heat : series.heats) {
    Row& row = rows.emplace_back(Row{formatSize(heat.bytes)});
    Row choices;
    for (const Measurement& each : heat.measurements) {
      const Route& route = each.route;
      anyFallback |= route.fallback;
      row.push_back(route.fallback ? "->" + each.requested.spell(route) : timeOf(each));
      if (!route.fallback && route.engine != each.requested.name) {
        choices.push_back(each.requested.label() + "=" + route.engine);
      }
    }
    row.push_back(wrongCell(heat.wrong()));
    row.insert(row.end(), choices.begin(), choices.end());
  }
  out << "# Microseconds per call\n";
  printTable(out, {heading}, rows);
  if (anyFallback) out << "# ->X: the call fell back to X, so this contender has no time to show\n";
}

// Its rows start with '#' too, so that a script which reads the times does not meet them.
void printSpeedups(std::ostream& out, const Series& series) {
  const std::vector<Speedup> speedups = speedupsIn(series);
  if (speedups.empty()) return;
  const auto cell = [](std::optional<double> ratio) { return ratio ? fixed(*ratio, 2) : "N/A"; };

  std::vector<Row> rows{{""}, {"size"}};
  for (const Heat& heat : series.heats) rows.push_back({formatSize(heat.bytes)});
  rows.push_back({"geomean"});
  for (const Speedup& speedup : speedups) {
    auto row = rows.begin();
    (row++)->push_back(speedup.contender.label());
    (row++)->push_back("over " + speedup.baseline.label());
    for (const std::optional<double> ratio : speedup.bySize) (row++)->push_back(cell(ratio));
    row->push_back(cell(speedup.geometricMean()));
  }
  out << "\n# Speed-up: above 1, the upper name is faster\n";
  printTable(out, rows, {});
}

std::string counterCell(const Measurement& measurement, std::string_view name) {
  for (const Counter& counter : measurement.counters) {
    if (counter.name == name) return std::to_string(counter.value);
  }
  return "-";
}

void printCounters(std::ostream& out, const Setting& setting, const Heat& heat) {
  std::vector<Row> headings{{"", ""}, {"engine", "algorithm"}};
  for (const CounterColumn& column : kCounterColumns) {
    headings[0].emplace_back(column.upperHeading);
    headings[1].emplace_back(column.lowerHeading);
  }
  std::vector<Row> rows;
  for (const Measurement& each : heat.measurements) {
    if (each.counters.empty()) continue;
    Row& row = rows.emplace_back(Row{engineCell(each), each.route.algorithm});
    for (const CounterColumn& column : kCounterColumns) {
      row.push_back(counterCell(each, column.counter));
    }
  }
  out << "\n# Rank 0's work in "
      << (setting.calls == 1 ? "one warm call" : std::to_string(setting.calls) + " warm calls")
      << " of size " << formatSize(heat.bytes) << '\n';
  printTable(out, headings, rows);
}

}  // namespace

std::string describe(const Workload& workload) {
  std::string words(workload.collective.name);
  if (workload.collective.payload != Payload::kNone) words.append(" ").append(workload.type.name);
  if (workload.collective.payload == Payload::kReduced) words.append(" ").append(workload.op.name);
  return words;
}

void printComparison(std::ostream& out, const Setting& setting, const Series& series) {
  printTitle(out, setting, series);
  printTimes(out, series);
  printSpeedups(out, series);
  // The smallest size shows an engine's fixed costs, and the largest shows what grows.
  printCounters(out, setting, series.heats.front());
  if (series.heats.size() > 1) printCounters(out, setting, series.heats.back());
  out << '\n';
}

void printNcclTable(std::ostream& out, const Setting& setting, const Series& series) {
  std::vector<Row> rows;
  for (const Heat& heat : series.heats) {
    for (const Measurement& each : heat.measurements) {
      rows.push_back({std::to_string(heat.bytes), std::to_string(heat.count),
                      std::string(series.workload.type.name), std::string(series.workload.op.name),
                      timeOf(each), fixed(each.algorithmBandwidth, 2), fixed(each.busBandwidth, 2),
                      wrongCell(each.wrong), engineCell(each)});
    }
  }
  printTitle(out, setting, series);
  printTable(out,
             {{"size", "count", "type", "redop", "time", "algbw", "busbw", "#wrong", "engine"},
              {"(B)", "(elements)", "", "", "(us)", "(GB/s)", "(GB/s)"}},
             rows);
  printSpeedups(out, series);
  out << '\n';
}

}  // namespace hcomm::bench
