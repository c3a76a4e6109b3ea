// hcomm-ccu-bench: times the tutorial's AllGather kernel against the built-in AllGather.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <string>

#include "ccu/kernels.hpp"
#include "timer.h"

namespace hcomm::bench {
namespace {

constexpr std::array kEngines{"CCU_SCHED", "CCU_MS", "AICPU_TS"};
constexpr uint64_t kBytesPerRound = 48 << 20;

struct Options {
  uint64_t first = 64 << 10, last = 64 << 20;
  int rounds = 7;
  bool noWindow = false;
};

// Runs each call once and checks its output. Each gets other inputs, so a stale output cannot pass.
void verify(std::span<const TimedCall> calls, std::span<uint64_t> input,
            std::span<const uint64_t> output, int rank) {
  for (size_t call = 0; call < calls.size(); ++call) {
    const auto wordAt = [&](uint64_t index) { return index * 0x9e3779b97f4a7c15 + call; };
    for (size_t i = 0; i < input.size(); ++i) input[i] = wordAt(rank * input.size() + i);
    calls[call].run();
    for (size_t i = 0; i < output.size(); ++i) {
      if (output[i] != wordAt(i)) throw std::runtime_error("an element is wrong");
    }
  }
}

void requireNoFallback(const Communicator& comm, const std::string& engine) {
  if (engine != comm.lastEngine()) {
    throw std::runtime_error(engine + " fell back to " + comm.lastEngine());
  }
}

void run(const Options& options) {
  const ControlComm control;
  const int nranks = control.self().nranks;
  const SharedBuffer<uint64_t> inputs(options.last / nranks / sizeof(uint64_t) + nranks);
  const SharedBuffer<uint64_t> outputs(options.last / sizeof(uint64_t) + nranks);
  std::vector<Communicator> comms;
  std::vector<Window<uint64_t>> windows;
  for (const char* engine : kEngines) {
    const Communicator& comm = comms.emplace_back(initFromEnv(engine));
    if (options.noWindow) continue;
    windows.emplace_back(comm, inputs);
    windows.emplace_back(comm, outputs);
  }
  const tutorial::Mesh mesh(comms.back());
  const auto kernel = tutorial::build(comms.back(), "all_gather", tutorial::allGather, &mesh);
  const tutorial::Memory from(comms.back(), inputs.data(), inputs.size());
  const tutorial::Memory to(comms.back(), outputs.data(), outputs.size());

  uint64_t count = 0;  // The words that each rank contributes, at the current size.
  std::vector<TimedCall> calls;
  calls.reserve(comms.size() + 1);
  for (hcommComm_t comm : comms) {
    calls.push_back({[&, comm] {
      check(hcommAllGather(from.data, to.data, count, hcommUint64, comm, nullptr));
    }});
  }
  calls.push_back({[&] {
    const std::array args{from.address, from.token, to.address, to.token, count * sizeof(uint64_t)};
    tutorial::check(hcommCcuKernelLaunch(kernel, args.data(), args.size(), nullptr));
  }});

  if (control.isRoot()) {
    std::printf("AllGather on %d ranks, %s: microseconds, and the kernel's time over each\n",
                nranks, options.noWindow ? "outside windows" : "in windows");
    std::printf("%10s %10s", "size", "kernel");
    for (const char* engine : kEngines) std::printf(" %17s", engine);
    std::printf("\n");
  }
  for (uint64_t size = options.first; size <= options.last; size *= 4) {
    count = std::max<uint64_t>(size / nranks / sizeof(uint64_t), 1);
    const std::span input(inputs.data(), count), output(outputs.data(), count * nranks);
    verify(calls, input, output, control.self().rank);
    for (size_t i = 0; i < kEngines.size(); ++i) requireNoFallback(comms[i], kEngines[i]);

    const int iterations = std::max<int>(kBytesPerRound / size, 2);
    const Timer timer(&control, {.iterations = iterations, .warmups = 0, .rounds = options.rounds},
                      std::as_writable_bytes(input), std::as_bytes(output));
    const std::vector<Timing> timings = timer.run(calls);
    if (!control.isRoot()) continue;
    const double kernelSeconds = timings.back().seconds;
    std::printf("%10" PRIu64 " %10.2f", size, 1e6 * kernelSeconds);
    for (const Timing& engine : std::span(timings).first(kEngines.size())) {
      std::printf(" %10.2f %5.2fx", 1e6 * engine.seconds, kernelSeconds / engine.seconds);
    }
    std::printf("\n");
  }
}

}  // namespace
}  // namespace hcomm::bench

int main(int argc, char** argv) try {
  hcomm::bench::Options options;
  CLI::App app("Times the tutorial's CCU AllGather against the built-in one. Use hcomm-run.");
  const CLI::AsSizeValue size(false);
  const CLI::Range sizes(uint64_t{8}, uint64_t{HCOMM_CCU_MAX_TRANSFER_BYTES});
  app.add_option("-b", options.first, "The first output size (64K)")->transform(size)->check(sizes);
  app.add_option("-e", options.last, "The limit (64M)")->transform(size)->check(sizes);
  app.add_option("--rounds", options.rounds, "Rounds (7)")->check(CLI::PositiveNumber);
  app.add_flag("--no-window", options.noWindow, "Leave the buffers out of windows");
  CLI11_PARSE(app, argc, argv);
  hcomm::bench::run(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "hcomm-ccu-bench: %s\n", error.what());
  return 1;
}
