// hcomm-bench: times and checks the collectives. Every rank runs all of it, and rank 0 reports.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "bench_driver.h"
#include "control_comm.h"
#include "hcomm_backend.h"
#include "moe/suite.h"
#include "mpi_session.h"
#include "options.h"
#include "progress.h"
#include "report.h"
#include "sizes.h"
#include "workspace.h"

namespace hcomm::bench {
namespace {

// Sizes that round to the same call are measured once.
std::vector<Shape> shapesOf(const Workload& workload, const Options& options, RankInfo self) {
  std::vector<Shape> shapes;
  for (const size_t bytes : options.sizes) {
    Shape shape = workload.collective.shape(std::max<size_t>(bytes / workload.type.bytes, 1), self);
    if (shapes.empty() || shapes.back().total != shape.total) shapes.push_back(std::move(shape));
  }
  return shapes;
}

// The same on every rank, as a symmetric window needs.
size_t longestBuffer(const Shape& shape, const ControlComm& control) {
  return control.max(std::max(shape.inputCount, shape.outputCount));
}

Call callOf(const Workload& workload, const Shape& shape, const Workspace& workspace,
            RankInfo self) {
  const Buffers apart = workspace.buffers();
  if (!workload.inPlace) return {workload, shape, apart};
  const size_t ownBlock = self.rank * shape.count * workload.type.bytes;
  return {workload, shape, workload.collective.inPlace(apart.input, ownBlock)};
}

Backends makeBackends(const Workload& workload, const Workspace& workspace,
                      const Options& options) {
  Backends backends;
  for (const Engine& engine : options.engines) {
    for (const Algorithm& algorithm : options.algorithms) {
      for (const Submission submission : options.submissions) {
        backends.push_back(
            std::make_unique<HcommBackend>(engine, algorithm, submission, workload, workspace));
      }
    }
  }
  return backends;
}

// Text appears as each series ends. JSON is one document, so it waits for the last.
void reportLatest(const std::vector<Sweep>& run, const Options& options, const RunInfo& info) {
  switch (options.format) {
    case Format::kCompare: printComparison(std::cout, info, run.back()); break;
    case Format::kNccl: printNcclTable(std::cout, info, run.back()); break;
    case Format::kJson:
      if (run.size() == options.workloads.size()) printJson(std::cout, info, run);
      break;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

std::vector<Sweep> measure(const Options& options, const ControlComm& control,
                           const MpiSession* mpi) {
  const RunInfo info{.nranks = control.self().nranks,
                     .window = options.window,
                     .inPlace = options.inPlace,
                     .offset = options.offset,
                     .stream = options.submissions.front() != Submission::kBlocking,
                     .calls = options.timing.calls,
                     .mpi = mpi ? mpi->library() : ""};
  Progress progress;

  std::vector<Sweep> run;
  for (const Workload& workload : options.workloads) {
    const std::vector<Shape> shapes = shapesOf(workload, options, control.self());
    const size_t longest = longestBuffer(shapes.back(), control);
    const Workspace workspace(longest * workload.type.bytes, workload.window, options.offset);
    Backends backends = makeBackends(workload, workspace, options);
    if (auto mpiBackend = mpi ? mpi->backendFor(workload, longest) : nullptr) {
      backends.push_back(std::move(mpiBackend));
    }

    BenchDriver driver(control, backends, options.timing);
    Sweep sweep{workload};
    for (const Shape& shape : shapes) {
      const auto showProgress = [&](double ofSize) {
        if (!control.isRoot()) return;
        const double ofSweep = (sweep.sizes.size() + ofSize) / shapes.size();
        progress.show(
            (run.size() + ofSweep) / options.workloads.size(),
            describe(workload) + ", size " + formatSize(shape.total * workload.type.bytes));
      };
      sweep.sizes.push_back(
          driver.run(callOf(workload, shape, workspace, control.self()), showProgress));
    }
    run.push_back(std::move(sweep));
    progress.erase();
    if (control.isRoot()) reportLatest(run, options, info);
  }
  return run;
}

int runBenchmarks(const Options& options, const ControlComm& control) {
  const auto mpi = options.withoutMpi ? nullptr : MpiSession::join(control.self());
  uint64_t wrong = options.layers.empty() ? 0 : measureLayers(options, control, mpi.get());
  for (const Sweep& sweep : measure(options, control, mpi.get())) {
    for (const SizeResult& sizeResult : sweep.sizes) wrong += sizeResult.wrong().value_or(0);
  }
  if (wrong == 0) return EXIT_SUCCESS;
  if (control.isRoot()) std::cerr << "hcomm-bench: wrong elements: " << wrong << '\n';
  return EXIT_FAILURE;
}

int runCommandLine(int argc, char** argv) {
  const ControlComm control;  // Joined first, so that only one rank prints help or a usage error.
  const auto parsed = parseOptions(argc, argv, control.self().nranks);
  int status = EXIT_SUCCESS;
  if (const auto* early = std::get_if<EarlyExit>(&parsed)) {
    status = early->status;
    if (control.isRoot()) {
      (status == EXIT_SUCCESS ? std::cout : std::cerr) << early->message << std::flush;
    }
  } else {
    status = runBenchmarks(std::get<Options>(parsed), control);
  }
  control.barrier();  // A launcher ends rank 0 as soon as another fails, so let it finish writing.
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
