#include <array>

#include "report.h"
#include "text.h"

namespace hcomm::bench {
namespace {

struct CounterColumn {
  std::string_view counter;
  const char* upperHeading;
  const char* lowerHeading;
};

// The other counters are zero on a warm call, or follow from these. JSON has them all.
constexpr std::array kCounterColumns = std::to_array<CounterColumn>({
    {"doorbells", "", "doorbells"},
    {"tasks_expanded", "tasks", "expanded"},
    {"tasks_executed", "tasks", "executed"},
    {"cache_hits", "cache", "hits"},
    {"instructions", "CCU", "instructions"},
    {"bytes_read", "bytes", "read"},
    {"bytes_written", "bytes", "written"},
});

std::string wrongCell(std::optional<uint64_t> wrong) {
  return wrong ? std::to_string(*wrong) : "N/A";
}

// Names the engine that ran, followed by the requested one if that differs.
std::string engineCell(const Measurement& measurement) {
  const Selection& selection = measurement.selection;
  const BackendId& requested = measurement.requested;
  if (!selection.fallback && selection.engine == requested.name) return requested.label();
  return requested.labelOf(selection) + "(for:" + requested.label() + ")";
}

void printTitle(const RunInfo& info, const Sweep& sweep) {
  std::cout << "# " << describe(sweep.workload) << ": " << info.nranks
            << (info.nranks == 1 ? " rank, " : " ranks, ")
            << (sweep.workload.window ? "window" : "ordinary") << " buffers, "
            << (info.options.onStream() ? "on a stream" : "blocking");
  if (info.options.inPlace) std::cout << ", in place";
  if (info.options.offset != 0) std::cout << ", offset by " << info.options.offset << " bytes";
  if (info.options.variation.size) std::cout << ", varying sizes";
  if (info.options.variation.root && sweep.workload.collective.rooted)
    std::cout << ", rotating root";
  if (info.options.calls > 1) std::cout << ", " << info.options.calls << " calls at a time";
  if (!info.mpi.empty()) {
    const bool ran = sweep.sizes.front().measurements.back().requested.name == kMpi;
    std::cout << "\n# MPI is " << info.mpi << (ran ? "" : ", which has no equivalent of this");
  }
  std::cout << "\n#\n";
}

void printTimes(const Sweep& sweep) {
  Row heading{"size"};
  for (const Measurement& each : sweep.sizes.front().measurements) {
    heading.push_back(each.requested.label());
  }
  heading.emplace_back("#wrong");

  bool anyFallback = false;
  std::vector<Row> rows;
  for (const SizeResult& size : sweep.sizes) {
    Row& row = rows.emplace_back(Row{formatSize(size.bytes)});
    Row choices;
    for (const Measurement& each : size.measurements) {
      const Selection& selection = each.selection;
      anyFallback |= selection.fallback;
      row.push_back(selection.fallback ? "->" + each.requested.labelOf(selection)
                                       : twoDecimals(each.microseconds));
      if (!selection.fallback && selection.engine != each.requested.name) {
        choices.push_back(each.requested.label() + "=" + selection.engine);
      }
    }
    row.push_back(wrongCell(size.wrong()));
    row.insert(row.end(), choices.begin(), choices.end());
  }
  std::cout << "# Microseconds per call\n";
  printTable({heading}, rows);
  if (anyFallback)
    std::cout << "# ->X: the call fell back to X, so this backend has no time to show\n";
}

// Every row starts with '#', so that a script which reads the times skips the speed-ups.
void printSpeedups(const Sweep& sweep) {
  const std::vector<Speedup> speedups = speedupsIn(sweep);
  if (speedups.empty()) return;
  const auto cell = [](std::optional<double> ratio) { return ratio ? twoDecimals(*ratio) : "N/A"; };

  std::vector<Row> rows{{""}, {"size"}};
  for (const SizeResult& size : sweep.sizes) rows.push_back({formatSize(size.bytes)});
  rows.push_back({"geomean"});
  for (const Speedup& speedup : speedups) {
    auto row = rows.begin();
    (row++)->push_back(speedup.backend.label());
    (row++)->push_back("over " + speedup.baseline.label());
    for (const std::optional<double> ratio : speedup.bySize) (row++)->push_back(cell(ratio));
    row->push_back(cell(speedup.geometricMean()));
  }
  std::cout << "\n# Speed-up: above 1, the upper name is faster\n";
  printTable(rows, {});
}

std::string counterCell(const Measurement& measurement, std::string_view name) {
  for (const Counter& counter : measurement.counters) {
    if (counter.name == name) return std::to_string(counter.value);
  }
  return "-";
}

void printCounters(const RunInfo& info, const SizeResult& size) {
  std::vector<Row> headings{{"", ""}, {"engine", "algorithm"}};
  for (const CounterColumn& column : kCounterColumns) {
    headings[0].emplace_back(column.upperHeading);
    headings[1].emplace_back(column.lowerHeading);
  }
  std::vector<Row> rows;
  for (const Measurement& each : size.measurements) {
    if (each.counters.empty()) continue;
    Row& row = rows.emplace_back(Row{engineCell(each), each.selection.algorithm});
    for (const CounterColumn& column : kCounterColumns) {
      row.push_back(counterCell(each, column.counter));
    }
  }
  std::cout << "\n# Rank 0's work in "
            << (info.options.calls == 1 ? "one warm call"
                                        : std::to_string(info.options.calls) + " warm calls")
            << " of size " << formatSize(size.bytes) << '\n';
  printTable(headings, rows);
}

}  // namespace

std::string describe(const Workload& workload) {
  std::string words(workload.collective.name);
  if (workload.collective.payload != Payload::kNone) words.append(" ").append(workload.type.name);
  if (workload.collective.payload == Payload::kReduced) words.append(" ").append(workload.op.name);
  return words;
}

void printComparison(const RunInfo& info, const Sweep& sweep) {
  printTitle(info, sweep);
  printTimes(sweep);
  printSpeedups(sweep);
  // The smallest size shows an engine's fixed costs, and the largest shows what grows.
  printCounters(info, sweep.sizes.front());
  if (sweep.sizes.size() > 1) printCounters(info, sweep.sizes.back());
  std::cout << '\n';
}

void printNcclTable(const RunInfo& info, const Sweep& sweep) {
  std::vector<Row> rows;
  for (const SizeResult& size : sweep.sizes) {
    for (const Measurement& each : size.measurements) {
      rows.push_back({std::to_string(size.bytes), std::to_string(size.count),
                      std::string(sweep.workload.type.name), std::string(sweep.workload.op.name),
                      twoDecimals(each.microseconds), twoDecimals(each.algorithmBandwidth),
                      twoDecimals(each.busBandwidth), wrongCell(each.wrong), engineCell(each)});
    }
  }
  printTitle(info, sweep);
  printTable({{"size", "count", "type", "redop", "time", "algbw", "busbw", "#wrong", "engine"},
              {"(B)", "(elements)", "", "", "(us)", "(GB/s)", "(GB/s)"}},
             rows);
  printSpeedups(sweep);
  std::cout << '\n';
}

}  // namespace hcomm::bench
