// The tutorial's tiled add against a plain vectorised loop, on vectors of 64 MiB.
//
//   build/hcomm-bench-add
#include <sched.h>

#include <cstdio>
#include <numeric>

#include "../../examples/kernel/add_kernel.h"
#include "device/vector/units/units.h"
#include "duel.h"

namespace {

using namespace hcomm::kernel;

constexpr size_t kLength = (64 << 20) / sizeof(float);
constexpr size_t kTile = 1024;  // The tutorial's.

void keepToOneCore() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  if (sched_setaffinity(0, sizeof one, &one) != 0) throw std::runtime_error("cannot bind a core");
}

class Bench {
 public:
  Bench() { std::iota(x_.begin(), x_.end(), 0.0F); }

  void row(const char* cores, int blocks, size_t tile, bool cached = false) {
    GlobalTensor z(tiled_.data(), kLength);
    if (cached) z.SetL2CacheHint(CacheMode::CACHE_MODE_NORMAL);
    const auto tiled = [&] {
      Launch({.blocks = blocks}, addKernel, GlobalTensor<const float>(x_.data(), kLength),
             GlobalTensor<const float>(y_.data(), kLength), z, Tiling(kLength, tile));
    };
    const auto plain = [&] {
      hcomm::simd::arithmeticOf(hcomm::DataType::kFloat32)
          .binary[hcommVectorAdd](bytesOf(plain_), bytesOf(x_), bytesOf(y_), kLength);
    };
    std::ranges::fill(tiled_, 0);
    const auto result = hcomm::bench::duel(tiled, plain, 11, 1);
    if (tiled_ != plain_) throw std::runtime_error("the results differ");
    std::printf("%5s %6d %5zu %-8s %9.2f %9.2f %11.2f\n", cores, blocks, tile,
                cached ? "cached" : "default", 1e3 * result.firstSeconds,
                1e3 * result.secondSeconds, result.ratio);
  }

 private:
  static std::byte* bytesOf(std::vector<float>& values) {
    return reinterpret_cast<std::byte*>(values.data());
  }

  std::vector<float> x_ = std::vector<float>(kLength), y_ = std::vector<float>(kLength, 0.5F);
  std::vector<float> tiled_ = x_, plain_ = x_;
};

}  // namespace

int main() try {
  Bench bench;
  std::printf("cores blocks  tile stores    tiled ms   loop ms  tiled/loop\n");
  bench.row("all", 48, kTile);
  keepToOneCore();  // The loop has only one.
  for (const int blocks : {1, 8, 48}) bench.row("1", blocks, kTile);
  for (const size_t tile : {kTile / 2, 2 * kTile, 8 * kTile}) bench.row("1", 8, tile);
  bench.row("1", 8, kTile, true);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
