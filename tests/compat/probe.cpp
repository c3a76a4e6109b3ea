// A rank that shows what the library makes of its environment. It is built with the released
// headers. After a failure it prints the message, and exits with the result.
//
//   probe sum [ENGINE]   sums 64 KiB, and prints as JSON what ran; ENGINE goes into the config
//   probe counter NAME   reads a counter
//   probe links          prints the pairs of ranks that are linked
//   probe id             makes a unique id
//   probe kernel         reads a copy for which nothing has waited
//   probe multiply       records a CCU kernel that multiplies
#include <hcomm/hcomm.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <hcomm/ccu.hpp>
#include <hcomm/kernel.hpp>
#include <string_view>
#include <vector>

namespace {

void check(int result) {
  if (result == 0) return;
  std::fprintf(stderr, "%s\n", hcommGetLastError(nullptr));
  std::exit(result);
}

struct World {
  explicit World(const char* engine = nullptr) {
    hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
    config.engine = engine;
    check(hcommCommInitFromEnvConfig(&comm, &config));
    check(hcommCommUserRank(comm, &rank));
    check(hcommCommCount(comm, &ranks));
  }
  ~World() { check(hcommCommDestroy(comm)); }

  hcommComm_t comm = nullptr;
  int rank = 0, ranks = 0;
};

void sum(const World& world) {
  const std::vector<int> input(16384, world.rank + 1);
  std::vector<int> output(input.size());
  check(hcommAllReduce(input.data(), output.data(), input.size(), hcommInt, hcommSum, world.comm,
                       nullptr));
  const char *engine = nullptr, *algorithm = nullptr;
  uint64_t fused = 0;
  check(hcommCommGetLastEngine(world.comm, &engine));
  check(hcommCommGetLastAlgorithm(world.comm, &algorithm));
  check(hcommCommGetCounter(world.comm, "instructions_fused", &fused));
  std::printf(R"({"rank": %d, "sum": %d, "engine": "%s", "algorithm": "%s", "fused": %)" PRIu64
              "}\n",
              world.rank, output.back(), engine, algorithm, fused);
}

// A refusal would stick to the communicator, so each pair gets a new one.
void links(const World& world) {
  for (int low = 0; low < world.ranks; ++low) {
    for (int high = low + 1; high < world.ranks; ++high) {
      const bool member = world.rank == low || world.rank == high;
      hcommComm_t pair = nullptr;
      check(hcommCommSplit(world.comm, member ? 0 : HCOMM_SPLIT_NOCOLOR, 0, &pair, nullptr));
      if (!member) continue;
      const hcommResult_t result = hcommBarrier(pair, nullptr);
      if (result != hcommInvalidUsage) check(result);
      if (result == hcommSuccess && world.rank == low) std::printf("%d-%d\n", low, high);
      check(hcommCommAbort(pair));
    }
  }
}

void readWithoutWaiting() {
  using namespace hcomm::kernel;
  float memory[16] = {};
  GlobalTensor<float> global;
  global.SetGlobalBuffer(memory, 16);
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, sizeof memory);
  DataCopy(buffer.Get<float>(), global, 16);
  memory[0] = buffer.Get<float>().GetValue(0);
}

void recordProduct(const World& world) {
  const auto record = [](const void* /*arg*/) {
    hcomm::ccu::Variable left, right;
    left = left * right;
  };
  hcommCcuResDesc_t needs = HCOMM_CCU_RES_DESC_INITIALIZER;
  check(hcommCcuKernelQueryResReq(world.comm, record, nullptr, &needs));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "sum") {
    sum(World(argv[2]));
  } else if (mode == "counter") {
    uint64_t value = 0;
    check(hcommCommGetCounter(World().comm, argv[2], &value));
  } else if (mode == "links") {
    links(World());
  } else if (mode == "id") {
    hcommUniqueId id;
    check(hcommGetUniqueId(&id));
  } else if (mode == "kernel") {
    hcomm::kernel::Launch({.name = "hasty"}, readWithoutWaiting);
  } else if (mode == "multiply") {
    recordProduct(World());
  } else {
    std::fputs("usage: probe sum [ENGINE] | counter NAME | links | id | kernel | multiply\n",
               stderr);
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
} catch (const hcomm::Exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return error.result();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
