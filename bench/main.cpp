// hcomm-bench: times and checks the collectives. Every rank runs all of it, and rank 0 reports.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "engine_contender.h"
#include "moe/suite.h"
#include "mpi_session.h"
#include "options.h"
#include "progress.h"
#include "race.h"
#include "report.h"
#include "sizes.h"
#include "team.h"
#include "workspace.h"

namespace hcomm::bench {
namespace {

// Sizes that round to the same call are measured once.
std::vector<Shape> shapesOf(const Workload& workload, const Options& options, Seat seat) {
  std::vector<Shape> shapes;
  for (const size_t bytes : options.sizes) {
    Shape shape = workload.collective.shape(std::max<size_t>(bytes / workload.type.bytes, 1), seat);
    if (shapes.empty() || shapes.back().total != shape.total) shapes.push_back(std::move(shape));
  }
  return shapes;
}

// The same on every rank, as a symmetric window needs.
size_t longestBuffer(const Shape& shape, const Team& team) {
  return team.max(std::max(shape.inputCount, shape.outputCount));
}

Call callOf(const Workload& workload, const Shape& shape, const Workspace& workspace, Seat seat) {
  const Buffers apart = workspace.buffers();
  if (!workload.inPlace) return {workload, shape, apart};
  const size_t ownBlock = seat.rank * shape.count * workload.type.bytes;
  return {workload, shape, workload.collective.inPlace(apart.input, ownBlock)};
}

Contenders enlist(const Workload& workload, const Workspace& workspace, const Options& options) {
  Contenders contenders;
  for (const Engine& engine : options.engines) {
    for (const Algorithm& algorithm : options.algorithms) {
      for (const Submission submission : options.submissions) {
        contenders.push_back(
            std::make_unique<EngineContender>(engine, algorithm, submission, workload, workspace));
      }
    }
  }
  return contenders;
}

// Text appears as each series ends. JSON is one document, so it waits for the last.
void reportLatest(const std::vector<Series>& run, const Options& options, const Setting& setting) {
  switch (options.format) {
    case Format::kCompare: printComparison(std::cout, setting, run.back()); break;
    case Format::kNccl: printNcclTable(std::cout, setting, run.back()); break;
    case Format::kJson:
      if (run.size() == options.workloads.size()) printJson(std::cout, setting, run);
      break;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

std::vector<Series> measure(const Options& options, const Team& team, const MpiSession* mpi) {
  const Setting setting{.nranks = team.seat().nranks,
                        .window = options.window,
                        .inPlace = options.inPlace,
                        .offset = options.offset,
                        .stream = options.submissions.front() != Submission::kBlocking,
                        .calls = options.method.calls,
                        .mpi = mpi ? mpi->library() : ""};
  Progress progress;

  std::vector<Series> run;
  for (const Workload& workload : options.workloads) {
    const std::vector<Shape> shapes = shapesOf(workload, options, team.seat());
    const size_t longest = longestBuffer(shapes.back(), team);
    const Workspace workspace(longest * workload.type.bytes, workload.window, options.offset);
    Contenders contenders = enlist(workload, workspace, options);
    if (auto rival = mpi ? mpi->contenderFor(workload, longest) : nullptr) {
      contenders.push_back(std::move(rival));
    }

    Race race(team, contenders, options.method);
    Series series{workload};
    for (const Shape& shape : shapes) {
      const auto showProgress = [&](double ofHeat) {
        if (!team.leads()) return;
        const double ofSeries = (series.heats.size() + ofHeat) / shapes.size();
        progress.show(
            (run.size() + ofSeries) / options.workloads.size(),
            describe(workload) + ", size " + formatSize(shape.total * workload.type.bytes));
      };
      series.heats.push_back(
          race.run(callOf(workload, shape, workspace, team.seat()), showProgress));
    }
    run.push_back(std::move(series));
    progress.erase();
    if (team.leads()) reportLatest(run, options, setting);
  }
  return run;
}

int verdictOn(const Options& options, const Team& team) {
  const auto mpi = options.withoutMpi ? nullptr : MpiSession::join(team.seat());
  uint64_t wrong = options.layers.empty() ? 0 : measureLayers(options, team, mpi.get());
  for (const Series& series : measure(options, team, mpi.get())) {
    for (const Heat& heat : series.heats) wrong += heat.wrong().value_or(0);
  }
  if (wrong == 0) return EXIT_SUCCESS;
  if (team.leads()) std::cerr << "hcomm-bench: wrong elements: " << wrong << '\n';
  return EXIT_FAILURE;
}

int runCommandLine(int argc, char** argv) {
  const Team team;  // Joined first, so that only one rank prints help or a usage error.
  const auto parsed = parseOptions(argc, argv, team.seat().nranks);
  int status = EXIT_SUCCESS;
  if (const auto* early = std::get_if<EarlyExit>(&parsed)) {
    status = early->status;
    if (team.leads()) {
      (status == EXIT_SUCCESS ? std::cout : std::cerr) << early->message << std::flush;
    }
  } else {
    status = verdictOn(std::get<Options>(parsed), team);
  }
  team.barrier();  // A launcher ends rank 0 as soon as another fails, so let it finish writing.
  return status;
}

}  // namespace
}  // namespace hcomm::bench

int main(int argc, char** argv) {
  try {
    return hcomm::bench::runCommandLine(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hcomm-bench: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
