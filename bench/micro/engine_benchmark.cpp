// What a warm call costs on each engine. One rank has nobody to wait for, so only the engine is
// timed.
#include <benchmark/benchmark.h>

#include <array>
#include <vector>

#include "hcomm/hcomm.h"

namespace {

constexpr std::array kEngines{"HOST", "AICPU_CacheDisable", "AICPU_TS", "CCU_SCHED", "CCU_MS"};

void allReduceOnEngine(benchmark::State& state) {
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = kEngines[state.range(0)];
  state.SetLabel(config.engine);
  hcommUniqueId id;
  hcommComm_t comm = nullptr;
  if (hcommGetUniqueId(&id) != hcommSuccess ||
      hcommCommInitRankConfig(&comm, 1, id, 0, &config) != hcommSuccess) {
    return state.SkipWithError(hcommGetLastError(nullptr));
  }
  const std::vector<float> input(state.range(1) / sizeof(float), 1);
  std::vector<float> output(input.size());
  for ([[maybe_unused]] auto iteration : state) {
    if (hcommAllReduce(input.data(), output.data(), input.size(), hcommFloat32, hcommSum, comm,
                       nullptr) != hcommSuccess) {
      state.SkipWithError(hcommGetLastError(comm));
      break;
    }
  }
  hcommCommDestroy(comm);
}

BENCHMARK(allReduceOnEngine)
    ->ArgNames({"engine", "bytes"})
    ->ArgsProduct({benchmark::CreateDenseRange(0, kEngines.size() - 1, 1), {32, 1 << 20}});

}  // namespace
