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
  const Selection& selection = measurement.selection;
  const BackendId& requested = measurement.requested;
  if (!selection.fallback && selection.engine == requested.name) return requested.label();
  return requested.labelOf(selection) + "(for:" + requested.label() + ")";
}

void printTitle(std::ostream& out, const RunInfo& info, const Sweep& sweep) {
  out << "# " << describe(sweep.workload) << ": " << info.nranks
      << (info.nranks == 1 ? " rank, " : " ranks, ")
      << (sweep.workload.window ? "window" : "ordinary") << " buffers, "
      << (info.stream ? "on a stream" : "blocking");
  if (info.inPlace) out << ", in place";
  if (info.offset != 0) out << ", offset by " << info.offset << " bytes";
  if (info.calls > 1) out << ", " << info.calls << " calls at a time";
  if (!info.mpi.empty()) {
    const bool ran = sweep.sizes.front().measurements.back().requested.name == kMpi;
    out << "\n# MPI is " << info.mpi << (ran ? "" : ", which has no equivalent of this");
  }
  out << "\n#\n";
}

void printTimes(std::ostream& out, const Sweep& sweep) {
  Row heading{"size"};
  for (const Measurement& each : sweep.sizes.front().measurements) {
    heading.push_back(each.requested.label());
  }
  heading.emplace_back("#wrong");

  bool anyFallback = false;
  std::vector<Row> rows;
  for (const SizeResult& sizeResult : sweep.sizes) {
    Row& row = rows.emplace_back(Row{formatSize(sizeResult.bytes)});
    Row choices;
    for (const Measurement& each : sizeResult.measurements) {
      const Selection& selection = each.selection;
      anyFallback |= selection.fallback;
      row.push_back(selection.fallback ? "->" + each.requested.labelOf(selection) : timeOf(each));
      if (!selection.fallback && selection.engine != each.requested.name) {
        choices.push_back(each.requested.label() + "=" + selection.engine);
      }
    }
    row.push_back(wrongCell(sizeResult.wrong()));
    row.insert(row.end(), choices.begin(), choices.end());
  }
  out << "# Microseconds per call\n";
  printTable(out, {heading}, rows);
  if (anyFallback) out << "# ->X: the call fell back to X, so this contender has no time to show\n";
}

// Its rows start with '#' too, so that a script which reads the times does not meet them.
void printSpeedups(std::ostream& out, const Sweep& sweep) {
  const std::vector<Speedup> speedups = speedupsIn(sweep);
  if (speedups.empty()) return;
  const auto cell = [](std::optional<double> ratio) { return ratio ? fixed(*ratio, 2) : "N/A"; };

  std::vector<Row> rows{{""}, {"size"}};
  for (const SizeResult& sizeResult : sweep.sizes) rows.push_back({formatSize(sizeResult.bytes)});
  rows.push_back({"geomean"});
  for (const Speedup& speedup : speedups) {
    auto row = rows.begin();
    (row++)->push_back(speedup.backend.label());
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

void printCounters(std::ostream& out, const RunInfo& info, const SizeResult& sizeResult) {
  std::vector<Row> headings{{"", ""}, {"engine", "algorithm"}};
  for (const CounterColumn& column : kCounterColumns) {
    headings[0].emplace_back(column.upperHeading);
    headings[1].emplace_back(column.lowerHeading);
  }
  std::vector<Row> rows;
  for (const Measurement& each : sizeResult.measurements) {
    if (each.counters.empty()) continue;
    Row& row = rows.emplace_back(Row{engineCell(each), each.selection.algorithm});
    for (const CounterColumn& column : kCounterColumns) {
      row.push_back(counterCell(each, column.counter));
    }
  }
  out << "\n# Rank 0's work in "
      << (info.calls == 1 ? "one warm call" : std::to_string(info.calls) + " warm calls")
      << " of size " << formatSize(sizeResult.bytes) << '\n';
  printTable(out, headings, rows);
}

}  // namespace

std::string describe(const Workload& workload) {
  std::string words(workload.collective.name);
  if (workload.collective.payload != Payload::kNone) words.append(" ").append(workload.type.name);
  if (workload.collective.payload == Payload::kReduced) words.append(" ").append(workload.op.name);
  return words;
}

void printComparison(std::ostream& out, const RunInfo& info, const Sweep& sweep) {
  printTitle(out, info, sweep);
  printTimes(out, sweep);
  printSpeedups(out, sweep);
  // The smallest size shows an engine's fixed costs, and the largest shows what grows.
  printCounters(out, info, sweep.sizes.front());
  if (sweep.sizes.size() > 1) printCounters(out, info, sweep.sizes.back());
  out << '\n';
}

void printNcclTable(std::ostream& out, const RunInfo& info, const Sweep& sweep) {
  std::vector<Row> rows;
  for (const SizeResult& sizeResult : sweep.sizes) {
    for (const Measurement& each : sizeResult.measurements) {
      rows.push_back({std::to_string(sizeResult.bytes), std::to_string(sizeResult.count),
                      std::string(sweep.workload.type.name), std::string(sweep.workload.op.name),
                      timeOf(each), fixed(each.algorithmBandwidth, 2), fixed(each.busBandwidth, 2),
                      wrongCell(each.wrong), engineCell(each)});
    }
  }
  printTitle(out, info, sweep);
  printTable(out,
             {{"size", "count", "type", "redop", "time", "algbw", "busbw", "#wrong", "engine"},
              {"(B)", "(elements)", "", "", "(us)", "(GB/s)", "(GB/s)"}},
             rows);
  printSpeedups(out, sweep);
  out << '\n';
}

}  // namespace hcomm::bench
