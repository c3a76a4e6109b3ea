// Times the tutorial's tiled add against a plain vectorised loop, on vectors of 64 MiB.
//
//   build/hcomm-bench-add
#include <sched.h>

#include <cstdio>
#include <numeric>

#include "../../examples/kernel/add_kernel.h"
#include "device/simd/cache_line.h"
#include "device/vector/units/units.h"
#include "timer.h"

namespace {

using namespace hcomm::kernel;

constexpr size_t kLength = (64 << 20) / sizeof(float);
constexpr size_t kTile = 1024;  // As in the tutorial.

void bindToOneCore() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  if (sched_setaffinity(0, sizeof one, &one) != 0) throw std::runtime_error("cannot bind a core");
}

struct Case {
  const char* cores;
  int blocks;
  size_t tile = kTile;
  size_t skew = 0;  // How many elements past a cache line the vectors start.
  bool cached = false;
};

// Storage for a vector that can start at any offset within a cache line.
class Vector {
 public:
  GlobalTensor<float> at(size_t skew) {
    return {&storage_[hcomm::simd::bytesToLineStart(storage_.data()) / sizeof(float) + skew],
            kLength};
  }
  std::span<float> spanAt(size_t skew) { return {at(skew).GetPhyAddr(), kLength}; }
  std::byte* bytesAt(size_t skew) { return std::as_writable_bytes(spanAt(skew)).data(); }
  std::vector<float>& storage() { return storage_; }

 private:
  std::vector<float> storage_ = std::vector<float>(kLength + 32, 0.5F);
};

class Bench {
 public:
  Bench() { std::iota(x_.storage().begin(), x_.storage().end(), 0.0F); }

  void row(const Case& given) {
    const size_t skew = given.skew;
    const auto input = [&](Vector& vector) {
      return GlobalTensor<const float>(vector.spanAt(skew).data(), kLength);
    };
    GlobalTensor<float> z = tiled_.at(skew);
    if (given.cached) z.SetL2CacheHint(CacheMode::CACHE_MODE_NORMAL);
    const auto tiled = [&] {
      Launch({.blocks = given.blocks}, addKernel, input(x_), input(y_), z,
             Tiling(kLength, given.tile));
    };
    const auto plain = [&] {
      hcomm::simd::arithmeticOf(hcomm::DataType::kFloat32)
          .binary[hcommVectorAdd](plain_.bytesAt(skew), x_.bytesAt(skew), y_.bytesAt(skew),
                                  kLength);
    };
    std::ranges::fill(tiled_.storage(), 0);
    const hcomm::bench::Timer timer(nullptr, {.iterations = 1, .warmups = 0, .rounds = 11});
    const auto result = timer.runPair(tiled, plain);
    if (!std::ranges::equal(tiled_.spanAt(skew), plain_.spanAt(skew))) {
      throw std::runtime_error("the results differ");
    }
    std::printf("%5s %6d %5zu %4zu %-8s %9.2f %9.2f %11.2f\n", given.cores, given.blocks,
                given.tile, skew, given.cached ? "cached" : "default", 1e3 * result.firstSeconds,
                1e3 * result.secondSeconds, result.ratio);
  }

 private:
  Vector x_, y_, tiled_, plain_;
};

}  // namespace

int main() try {
  Bench bench;
  std::printf("cores blocks  tile skew stores    tiled ms   loop ms  tiled/loop\n");
  bench.row({"all", 48});
  bindToOneCore();  // The plain loop uses only one core.
  for (const int blocks : {1, 8, 48}) bench.row({"1", blocks});
  for (const size_t tile : {kTile / 2, 2 * kTile, 8 * kTile}) bench.row({"1", 8, tile});
  bench.row({.cores = "1", .blocks = 8, .skew = 4});
  bench.row({.cores = "1", .blocks = 8, .cached = true});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
