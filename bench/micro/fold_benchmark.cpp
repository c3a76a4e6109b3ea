// Times the reduce and copy routines on one core. Rates count every byte read or written.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "device/simd/simd.h"

namespace hcomm {
namespace {

using enum DataType;
using enum ReduceOp;

// Sizes of one buffer: a few elements, then sizes for L1, L2 and main memory.
constexpr int64_t kTiny = 32;
constexpr int64_t kSmall = 4 << 10;
constexpr int64_t kMedium = 64 << 10;
constexpr int64_t kLarge = 64 << 20;

class Buffers {
 public:
  Buffers(size_t count, size_t bytes) {
    // Buffers a whole number of pages apart would compete for the same cache sets.
    const size_t stride = (bytes + kPage - 1) / kPage * kPage + 5 * kLine;
    memory_.reset(static_cast<std::byte*>(std::aligned_alloc(kLine, count * stride)));
    std::memset(memory_.get(), 0x3c, count * stride);  // A normal number in every format.
    for (size_t i = 0; i < count; ++i) starts_.push_back(memory_.get() + i * stride);
  }

  std::span<std::byte* const> starts() const { return starts_; }

 private:
  static constexpr size_t kPage = 4096;
  static constexpr size_t kLine = 64;

  std::unique_ptr<std::byte, decltype(&std::free)> memory_{nullptr, std::free};
  std::vector<std::byte*> starts_;
};

void fold(benchmark::State& state, DataType type, ReduceOp op) {
  const size_t bytes = state.range(0);
  const size_t sources = state.range(1);
  const size_t outputs = state.range(2);
  const Buffers buffers(sources + outputs, bytes);
  const simd::Fold work{.count = bytes / sizeOf(type),
                        .sources = buffers.starts().first(sources),
                        .outputs = buffers.starts().last(outputs),
                        .weights = buffers.starts().data(),
                        .divisor = static_cast<uint32_t>(sources),
                        .streamed = static_cast<uint32_t>(state.range(3))};
  const simd::FoldKernel kernel = simd::foldKernel(type, op);
  for ([[maybe_unused]] auto iteration : state) {
    kernel(work);
    if (work.streamed != 0) simd::fenceStreamedStores();
  }
  state.SetBytesProcessed(state.iterations() * bytes * (sources + outputs));
}

// Google Benchmark's releases have different names for a family's type.
constexpr auto kOneShape = [](auto* family) {
  family->ArgNames({"bytes", "sources", "outputs", "streamed"})->Args({kMedium, 4, 1, 0});
};

constexpr auto kEveryShape = [](auto* family) {
  family->ArgNames({"bytes", "sources", "outputs", "streamed"})
      ->ArgsProduct({{kTiny, kSmall, kMedium}, {2}, {1, 2}, {0}})
      ->ArgsProduct({{kTiny, kSmall, kMedium}, {4, 8}, {1}, {0}})
      ->ArgsProduct({{kLarge}, {2, 4, 8}, {1}, {0, 1}});
};

BENCHMARK_CAPTURE(fold, float32_sum, kFloat32, kSum)->Apply(kEveryShape);
BENCHMARK_CAPTURE(fold, bfloat16_sum, kBfloat16, kSum)->Apply(kEveryShape);
BENCHMARK_CAPTURE(fold, float16_sum, kFloat16, kSum)->Apply(kEveryShape);
BENCHMARK_CAPTURE(fold, float32_avg, kFloat32, kAvg)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, float32_max, kFloat32, kMax)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, float32_premulsum, kFloat32, kPreMulSum)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, float64_sum, kFloat64, kSum)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, float8e4m3_sum, kFloat8e4m3, kSum)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, int8_prod, kInt8, kProd)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, int32_sum, kInt32, kSum)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, int32_avg, kInt32, kAvg)->Apply(kOneShape);
BENCHMARK_CAPTURE(fold, int64_avg, kInt64, kAvg)->Apply(kOneShape);

void streamCopy(benchmark::State& state) {
  const size_t bytes = state.range(0);
  const Buffers buffers(2, bytes);
  for ([[maybe_unused]] auto iteration : state) {
    simd::streamCopy(buffers.starts()[1], buffers.starts()[0], bytes);
    simd::fenceStreamedStores();
  }
  state.SetBytesProcessed(state.iterations() * bytes * 2);
}

// The baseline for streamCopy.
void plainCopy(benchmark::State& state) {
  const size_t bytes = state.range(0);
  const Buffers buffers(2, bytes);
  for ([[maybe_unused]] auto iteration : state) {
    std::memcpy(buffers.starts()[1], buffers.starts()[0], bytes);
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * bytes * 2);
}

BENCHMARK(streamCopy)->ArgName("bytes")->Arg(kMedium)->Arg(kLarge);
BENCHMARK(plainCopy)->ArgName("bytes")->Arg(kMedium)->Arg(kLarge);

}  // namespace
}  // namespace hcomm
