// Times a warm call on each engine. A single rank has no peer to wait for, so only the engine's own
// cost is measured.
#include <benchmark/benchmark.h>

#include <array>
#include <hcomm/hcomm.hpp>
#include <vector>

namespace {

constexpr std::array kEngines{"HOST", "AICPU_CacheDisable", "AICPU_TS", "CCU_SCHED", "CCU_MS"};

void allReduceOnEngine(benchmark::State& state) try {
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = kEngines[state.range(0)];
  state.SetLabel(config.engine);
  const hcomm::Communicator owner(1, hcomm::makeUniqueId(), 0, config);
  hcommComm_t comm = owner;
  const std::vector<float> input(state.range(1) / sizeof(float), 1);
  std::vector<float> output(input.size());
  for ([[maybe_unused]] auto iteration : state) {
    hcomm::check(hcommAllReduce(input.data(), output.data(), input.size(), hcommFloat32, hcommSum,
                                comm, nullptr),
                 comm);
  }
} catch (const hcomm::Exception& error) {
  state.SkipWithError(error.what());
}

BENCHMARK(allReduceOnEngine)
    ->ArgNames({"engine", "bytes"})
    ->ArgsProduct({benchmark::CreateDenseRange(0, kEngines.size() - 1, 1), {32, 1 << 20}});

}  // namespace
