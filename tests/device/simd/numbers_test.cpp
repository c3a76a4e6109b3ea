// The numeric contract: order, rounding, saturation, wrapping, NaNs and the floating-point mode.
#include <gtest/gtest.h>

#include <bit>
#include <limits>
#include <numeric>

#include "device/simd/float_mode.h"
#include "device/simd/harness.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

using enum DataType;
using enum ReduceOp;

// Checks the kernels, and the reference too, against a result that was worked out on paper.
void expectBits(DataType type, ReduceOp op, const std::vector<uint64_t>& inputs, uint64_t result) {
  Problem problem{type, op};
  for (uint64_t bits : inputs) problem.inputs.push_back(repeated(type, bits));
  expectFoldGives(problem, repeated(type, result));
  EXPECT_FALSE(
      firstDifference(type, referenceFold(type, op, problem.inputs), repeated(type, result)));
}

uint64_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

// Bit patterns at and next to every boundary that a format of this width could have. Among them
// are zeros, subnormals, ones, the largest numbers, infinities and NaNs, and the integer extremes.
std::vector<uint64_t> specialBits(DataType type) {
  const size_t width = 8 * sizeOf(type);
  const uint64_t sign = uint64_t{1} << (width - 1);
  std::vector<uint64_t> patterns;
  for (size_t exponentBits : {0, 1, 4, 5, 8, 11}) {
    if (exponentBits >= width - 1) continue;
    const uint64_t smallestNormal = sign >> exponentBits;
    const uint64_t infinity = sign - smallestNormal;
    const uint64_t one = (infinity >> 1) & infinity;
    for (uint64_t boundary : {smallestNormal, one, infinity}) {
      for (uint64_t bits : {boundary - 1, boundary, boundary + 1}) {
        patterns.insert(patterns.end(), {bits, bits ^ sign});
      }
    }
  }
  return patterns;
}

Problem allPairs(DataType type, ReduceOp op, const std::vector<uint64_t>& patterns) {
  Problem problem{type, op, std::vector<Bytes>(2)};
  const auto append = [&](Bytes& input, uint64_t bits) {
    for (size_t i = 0; i < sizeOf(type); ++i) {
      input.push_back(static_cast<std::byte>(bits >> 8 * i));
    }
  };
  for (uint64_t a : patterns) {
    for (uint64_t b : patterns) {
      append(problem.inputs[0], a);
      append(problem.inputs[1], b);
    }
  }
  return problem;
}

template <class T>
std::vector<T> firstIntegers(size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(Numbers, SpecialValuesMatchTheReference) {
  for (DataType type : allTypes()) {
    for (ReduceOp op : operatorsFor(type)) {
      expectMatchesReference(allPairs(type, op, specialBits(type)));
    }
  }
}

TEST(Numbers, EveryPairOfBytesMatchesTheReference) {
  for (DataType type : {kFloat8e4m3, kFloat8e5m2, kInt8, kUint8}) {
    for (ReduceOp op : operatorsFor(type)) {
      expectMatchesReference(allPairs(type, op, firstIntegers<uint64_t>(256)));
    }
  }
}

TEST(Numbers, Every16BitPatternMatchesTheReference) {
  constexpr size_t kCount = 1 << 16;
  const Bytes patterns = bytesOf(firstIntegers<uint16_t>(kCount));
  for (DataType type : {kFloat16, kBfloat16, kInt16, kUint16}) {
    expectFoldGives({type, kSum, {patterns}}, patterns);
    for (ReduceOp op : operatorsFor(type)) {
      expectMatchesReference(
          {type, op, {patterns, randomElements(type, kCount, 1), randomElements(type, kCount, 2)}});
      expectMatchesReference({type, op, {patterns, randomElements(kUint16, kCount, 3)}});
    }
  }
}

TEST(Numbers, SourcesAreFoldedInOrder) {
  expectBits(kFloat32, kSum, {bitsOf(1e8F), bitsOf(1), bitsOf(-1e8F), bitsOf(2)}, bitsOf(2));
}

TEST(Numbers, Bfloat16Of256PlusEightOnesIs264) {
  std::vector<uint64_t> inputs(9, bitsOf(1) >> 16);
  inputs[0] = bitsOf(256) >> 16;
  expectBits(kBfloat16, kSum, inputs, bitsOf(264) >> 16);
}

TEST(Numbers, TiesRoundToEven) {
  expectBits(kBfloat16, kSum, {0x4380, 0x3f80}, 0x4380);  // 256 + 1 = 256
  expectBits(kBfloat16, kSum, {0x4381, 0x3f80}, 0x4382);  // 258 + 1 = 260
  expectBits(kFloat16, kSum, {0x6800, 0x3c00}, 0x6800);   // 2048 + 1 = 2048
  expectBits(kFloat16, kSum, {0x6801, 0x3c00}, 0x6802);   // 2050 + 1 = 2052
  expectBits(kFloat8e4m3, kAvg, {0x01, 0x00}, 0x00);
  expectBits(kFloat8e4m3, kAvg, {0x03, 0x00}, 0x02);
}

TEST(Numbers, Float8SaturatesWhereFloat16Overflows) {
  expectBits(kFloat8e4m3, kSum, {0x7e, 0x7e}, 0x7e);
  expectBits(kFloat8e5m2, kProd, {0x7b, 0xfb}, 0xfb);
  expectBits(kFloat8e5m2, kMax, {0x7c, 0x00}, 0x7b);  // Even infinity.
  expectBits(kFloat8e5m2, kSum, {0x7c, 0xfc}, 0x7f);  // But NaN stays NaN.
  expectBits(kFloat16, kSum, {0x7bff, 0x7bff}, 0x7c00);
}

TEST(Numbers, MinAndMaxPropagateNanAndOrderTheZeros) {
  const uint64_t nan = bitsOf(std::numeric_limits<float>::quiet_NaN());
  for (ReduceOp op : {kMin, kMax}) {
    expectBits(kFloat32, op, {nan, bitsOf(1)}, nan);
    expectBits(kFloat32, op, {bitsOf(1), nan, bitsOf(2)}, nan);
    const uint64_t winner = bitsOf(op == kMin ? -0.0F : 0.0F);
    expectBits(kFloat32, op, {bitsOf(0.0F), bitsOf(-0.0F)}, winner);
    expectBits(kFloat32, op, {bitsOf(-0.0F), bitsOf(0.0F)}, winner);
  }
}

TEST(Numbers, IntegersWrapBeforeAvgTruncatesTowardZero) {
  expectBits(kInt8, kSum, {127, 1}, 0x80);
  expectBits(kInt8, kAvg, {127, 1}, 0xc0);
  expectBits(kInt8, kAvg, {0xf9, 0}, 0xfd);  // -7 / 2 = -3
}

TEST(Numbers, ByteAveragesAreExactForDivisorsThatAByteCannotHold) {
  for (DataType type : {kInt8, kUint8}) {
    for (size_t sources : {127, 128, 129, 255, 256, 257, 384}) {
      Problem problem{type, kAvg, std::vector<Bytes>(sources, Bytes(256))};
      problem.inputs[0] = bytesOf(firstIntegers<uint8_t>(256));
      expectMatchesReference(problem);
    }
  }
}

TEST(Numbers, PreMulSumRoundsEachProductBeforeAdding) {
  // The square is 1 + 2^-11 + 2^-24. An FMA would keep the last term.
  const float factor = 1 + 0x1p-12F;
  expectFoldGives({kFloat32,
                   kPreMulSum,
                   {repeated(kFloat32, bitsOf(-1)), repeated(kFloat32, bitsOf(factor))},
                   {bytesOf<float>({1}), bytesOf<float>({factor})}},
                  repeated(kFloat32, bitsOf(0x1p-11F)));
}

#if defined(__x86_64__)
// Flush to zero, denormals are zero, round down, up and toward zero, and trap on everything.
constexpr uint64_t kOtherFloatModes[] = {0x9f80, 0x1fc0, 0x3f80, 0x5f80, 0x7f80, 0x0000};
#else
// Flush to zero, round up, down and toward zero, and the alternative float16.
constexpr uint64_t kOtherFloatModes[] = {1 << 24, 1 << 22, 2 << 22, 3 << 22, 1 << 26};
#endif

Layout inFloatMode(uint64_t mode) {
  return {.around = [mode](const std::function<void()>& call) {
    simd::writeFloatControl(mode);
    call();
    const uint64_t after = simd::readFloatControl();
    simd::writeFloatControl(simd::kDefaultFloatControl);
    EXPECT_EQ(after, mode);
  }};
}

TEST(Numbers, ShortFloat32SumsIgnoreTheCallersFloatMode) {
  constexpr size_t kCount = 31;  // One piece of every width.
  const Problem pairs = allPairs(kFloat32, kSum, specialBits(kFloat32));
  const size_t bytes = kCount * sizeof(float);
  for (size_t at = 0; at + bytes <= pairs.inputs[0].size(); at += bytes) {
    Problem slice{kFloat32, kSum};
    for (const Bytes& input : pairs.inputs) {
      slice.inputs.emplace_back(input.data() + at, input.data() + at + bytes);
    }
    expectMatchesReference(slice);
    for (uint64_t mode : kOtherFloatModes) expectMatchesReference(slice, inFloatMode(mode));
  }
}

TEST(Numbers, TheCallersFloatModeIsIgnoredAndKept) {
  for (uint64_t mode : kOtherFloatModes) {
    for (DataType type : allTypes()) {
      for (ReduceOp op : {kSum, kProd, kMin, kMax, kAvg, kPreMulSum}) {
        expectMatchesReference(allPairs(type, op, specialBits(type)), inFloatMode(mode));
      }
    }
  }
}

}  // namespace
}  // namespace hcomm::test
