// hcomm-ccu-bench: times the tutorial's AllGather kernel against the built-in AllGather.
//
// The method is hcomm-bench's: each iteration rewrites the input and reads the output, the time of
// that alone is subtracted, the backends take turns in every round, a round's time is its slowest
// rank's, and the median round is reported.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string_view>

#include "ccu/kernels.hpp"

namespace {

using tutorial::check;
using Words = tutorial::Memory<uint64_t>;

constexpr std::array kEngines{"CCU_SCHED", "CCU_MS", "AICPU_TS"};
constexpr size_t kWordsPerLine = 8;

struct Options {
  uint64_t first = 64 << 10, last = 64 << 20;
  int rounds = 7;
  bool heap = false;
};

class BenchDriver {
 public:
  explicit BenchDriver(const Options& options)
      : options_(options),
        comms_{join(kEngines[0]), join(kEngines[1]), join(kEngines[2])},
        mesh_(comms_.back()),
        kernel_(tutorial::build(comms_.back(), "all_gather", tutorial::allGather, &mesh_)),
        input_(allocate(options.last / mesh_.ranks)),
        output_(allocate(options.last)) {}
  BenchDriver(const BenchDriver&) = delete;
  BenchDriver& operator=(const BenchDriver&) = delete;
  ~BenchDriver() {
    for (hcommComm_t comm : comms_) hcommCommDestroy(comm);
  }

  void run() {
    if (mesh_.rank == 0) {
      std::printf("AllGather on %d ranks, %s: microseconds, and the kernel's time over each\n",
                  mesh_.ranks, options_.heap ? "outside windows" : "in windows");
      std::printf("%10s %10s", "size", "kernel");
      for (const char* engine : kEngines) std::printf(" %17s", engine);
      std::printf("\n");
    }
    for (uint64_t size = options_.first; size <= options_.last; size *= 4) {
      words_ = std::max<uint64_t>(size / mesh_.ranks / sizeof(uint64_t), 1);
      const std::vector<double> times = timeAll(std::max<uint64_t>((48 << 20) / size, 2));
      if (mesh_.rank != 0) continue;
      std::printf("%10llu %10.2f", static_cast<unsigned long long>(size), times.back());
      for (size_t engine = 0; engine < kEngines.size(); ++engine) {
        std::printf(" %10.2f %5.2fx", times[engine], times.back() / times[engine]);
      }
      std::printf("\n");
    }
  }

 private:
  static hcommComm_t join(const char* engine) {
    hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
    config.engine = engine;
    hcommComm_t comm = nullptr;
    check(hcommCommInitFromEnvConfig(&comm, &config));
    return comm;
  }

  Words allocate(size_t bytes) const {
    const size_t words = bytes / sizeof(uint64_t) + mesh_.ranks;
    void* start = nullptr;
    check(hcommMemAlloc(&start, words * sizeof(uint64_t)));
    for (size_t engine = 0; !options_.heap && engine < comms_.size(); ++engine) {
      hcommWindow_t window = nullptr;
      check(hcommCommWindowRegister(comms_[engine], start, words * sizeof(uint64_t), &window, 0));
    }
    return {comms_.back(), static_cast<uint64_t*>(start), words};
  }

  // The engines, and then the kernel.
  void gather(size_t backend) const {
    if (backend < comms_.size()) {
      check(
          hcommAllGather(input_.data, output_.data, words_, hcommUint64, comms_[backend], nullptr));
      return;
    }
    const std::array arguments{input_.address, input_.token, output_.address, output_.token,
                               words_ * sizeof(uint64_t)};
    check(hcommCcuKernelLaunch(kernel_, arguments.data(), arguments.size(), nullptr));
  }

  void verify(size_t backend) const {
    const auto wordAt = [&](uint64_t index) { return index * 0x9e3779b97f4a7c15 + backend; };
    for (uint64_t i = 0; i < words_; ++i) input_.data[i] = wordAt(mesh_.rank * words_ + i);
    gather(backend);
    for (uint64_t i = 0; i < words_ * mesh_.ranks; ++i) {
      if (output_.data[i] != wordAt(i)) throw std::runtime_error("an element is wrong");
    }
    if (backend == comms_.size()) return;
    const char* engine = nullptr;
    check(hcommCommGetLastEngine(comms_[backend], &engine));
    if (std::string_view(engine) != kEngines[backend]) {
      throw std::runtime_error(std::string(kEngines[backend]) + " fell back to " + engine);
    }
  }

  double timeRound(uint64_t iterations, const std::function<void()>& call) const {
    volatile uint64_t* const input = input_.data;
    const volatile uint64_t* const output = output_.data;
    const uint64_t words = words_, outputWords = words_ * mesh_.ranks;
    check(hcommBarrier(comms_.back(), nullptr));
    const auto start = std::chrono::steady_clock::now();
    for (uint64_t iteration = 0, seen = 0; iteration < iterations; ++iteration) {
      for (uint64_t i = 0; i < words; i += kWordsPerLine) input[i] = seen;
      call();
      for (uint64_t i = 0; i < outputWords; i += kWordsPerLine) seen += output[i];
    }
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    double time = took.count() / static_cast<double>(iterations);
    check(hcommAllReduce(&time, &time, 1, hcommDouble, hcommMax, comms_.back(), nullptr));
    return time;
  }

  std::vector<double> timeAll(uint64_t iterations) const {
    std::vector<std::vector<double>> rounds(comms_.size() + 1);
    std::vector<double> idle;
    for (size_t backend = 0; backend < rounds.size(); ++backend) verify(backend);
    for (int round = 0; round < options_.rounds; ++round) {
      idle.push_back(timeRound(iterations, [] {}));
      for (size_t backend = 0; backend < rounds.size(); ++backend) {
        rounds[backend].push_back(timeRound(iterations, [&] { gather(backend); }));
      }
    }
    std::vector<double> medians;
    for (std::vector<double>& times : rounds) {
      std::ranges::sort(times);
      medians.push_back(times[times.size() / 2] - std::ranges::min(idle));
    }
    return medians;
  }

  const Options options_;
  const std::array<hcommComm_t, kEngines.size()> comms_;
  const tutorial::Mesh mesh_;
  hcommCcuKernel_t kernel_;
  const Words input_, output_;
  uint64_t words_ = 0;  // Of each rank.
};

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Times the tutorial's CCU AllGather against the built-in one. Use hcomm-run.");
  const CLI::AsSizeValue size(false);
  const CLI::Range sizes(uint64_t{8}, uint64_t{HCOMM_CCU_MAX_TRANSFER_BYTES});
  app.add_option("-b", options.first, "The first output size (64K)")->transform(size)->check(sizes);
  app.add_option("-e", options.last, "The limit (64M)")->transform(size)->check(sizes);
  app.add_option("--rounds", options.rounds, "Rounds (7)")->check(CLI::PositiveNumber);
  app.add_flag("--no-window", options.heap, "Leave the buffers out of windows");
  CLI11_PARSE(app, argc, argv);
  BenchDriver(options).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "hcomm-ccu-bench: %s\n", error.what());
  return 1;
}
