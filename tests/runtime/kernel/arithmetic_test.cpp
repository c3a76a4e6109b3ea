// Every vector operation against a scalar reference, tiled over blocks, on every SIMD target.
#include <hwy/targets.h>

#include <cfenv>
#include <functional>

#include "device/simd/targets.h"
#include "runtime/kernel/numbers.h"

namespace hcomm::test {
namespace {

using namespace kernel;

constexpr size_t kTile = 101;
constexpr size_t kLength = 53 * kTile + 38;  // Odd, and no multiple of 3 or of the tile.

void onEveryTargetAndGrid(const std::function<void(int blocks)>& body) {
  for (int64_t left = hwy::SupportedTargets() & simd::compiledTargets(); left != 0;
       left &= left - 1) {
    hwy::SetSupportedTargetsForTest(left & -left);
    ASSERT_EQ(simd::activeTarget(), left & -left);
    for (const int blocks : {1, 8, 48}) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(left & -left) << ", blocks " << blocks);
      body(blocks);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

template <class To, class From>
using TileOp = std::function<void(LocalTensor<To>, LocalTensor<From>, LocalTensor<From>, size_t)>;

// Passes each tile of `a` and `b` through the queues to `op`, in checked mode.
template <class To, class From>
void expectTilesGive(const std::vector<To>& expected, const std::vector<From>& a,
                     const std::vector<From>& b, const TileOp<To, From>& op) {
  onEveryTargetAndGrid([&](int blocks) {
    std::vector<To> got(a.size(), fromFloat<To>(77));
    Launch({.blocks = blocks, .checked = true}, [&] {
      TPipe pipe;
      TQue<TPosition::VECIN, 2> in;
      TQue<TPosition::VECOUT, 1> out;
      pipe.InitBuffer(in, 2, kTile * sizeof(From));
      pipe.InitBuffer(out, 2, kTile * sizeof(To));
      for (const Tile tile : Tiling(a.size(), kTile).OfThisBlock()) {
        for (const auto* operand : {&a, &b}) {
          const auto local = in.AllocTensor<From>();
          DataCopy(local, tensorOf(*operand)[tile.offset], tile.count);
          in.EnQue(local);
        }
        const auto first = in.DeQue<From>();
        const auto second = in.DeQue<From>();
        auto result = out.AllocTensor<To>();
        op(result, first, second, tile.count);
        out.EnQue(result);
        in.FreeTensor(first);
        in.FreeTensor(second);
        result = out.DeQue<To>();
        DataCopy(tensorOf(got)[tile.offset], result, tile.count);
        out.FreeTensor(result);
      }
    });
    EXPECT_TRUE(areSame(got, expected));
  });
}

float larger(float a, float b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return a == b ? (std::signbit(a) ? b : a) : std::max(a, b);
}
float smaller(float a, float b) { return -larger(-a, -b); }

template <class T>
class VectorOps : public testing::Test {
 protected:
  // Every pair of the awkward values comes first.
  void addAwkwardValues() {
    const std::array awkward{0.0F, -0.0F, INFINITY, -INFINITY, NAN, 1e-40F, 6e-8F, 65504.0F, 3e38F};
    for (size_t i = 0; i < awkward.size() * awkward.size(); ++i) {
      a[i] = fromFloat<T>(awkward[i / awkward.size()]);
      b[i] = fromFloat<T>(awkward[i % awkward.size()]);
    }
  }

  void expectEach(const char* name, const std::function<float(float, float)>& reference,
                  const TileOp<T, T>& op) {
    SCOPED_TRACE(name);
    std::vector<T> expected(kLength);
    for (size_t i = 0; i < kLength; ++i) {
      expected[i] = fromFloat<T>(reference(toFloat(a[i]), toFloat(b[i])));
    }
    expectTilesGive(expected, a, b, op);
  }

  std::vector<T> a = randomValues<T>(kLength, 1), b = randomValues<T>(kLength, 2);
};

using FloatTypes = testing::Types<float, Float16, Bfloat16>;
TYPED_TEST_SUITE(VectorOps, FloatTypes, testing::internal::DefaultNameGenerator);

TYPED_TEST(VectorOps, OfTwoTensorsMatchTheReference) {
  using T = TypeParam;
  using Binary = void (*)(Tensor<T>, Source<T>, Source<T>, size_t, Site);
  const auto calling = [](Binary op) {
    return [op](auto to, auto x, auto y, size_t count) { op(to, x, y, count, Site::Here()); };
  };
  this->addAwkwardValues();
  this->expectEach("Add", std::plus(), calling(Add<T>));
  this->expectEach("Sub", std::minus(), calling(Sub<T>));
  this->expectEach("Mul", std::multiplies(), calling(Mul<T>));
  this->expectEach("Max", larger, calling(Max<T>));
  this->expectEach("Min", smaller, calling(Min<T>));
}

TYPED_TEST(VectorOps, WithAScalarMatchTheReference) {
  using T = TypeParam;
  using WithScalar = void (*)(Tensor<T>, Source<T>, float, size_t, Site);
  this->addAwkwardValues();
  for (const float scalar : {1.2345678F, std::bit_cast<float>(0x7fffffff)}) {
    const auto expect = [&](const char* name, const std::function<float(float, float)>& reference,
                            WithScalar op) {
      this->expectEach(
          name, [&](float x, float) { return reference(x, scalar); },
          [&](auto to, auto x, auto, size_t count) { op(to, x, scalar, count, Site::Here()); });
    };
    expect("Adds", std::plus(), Adds<T>);
    expect("Subs", std::minus(), Subs<T>);
    expect("Muls", std::multiplies(), Muls<T>);
    expect("Maxs", larger, Maxs<T>);
    expect("Mins", smaller, Mins<T>);
  }
  this->expectEach(
      "Relu", [](float x, float) { return larger(x, 0); },
      [](auto to, auto x, auto, size_t count) { Relu(to, x, count); });
  this->expectEach(
      "Duplicate", [](float, float) { return 0.1F; },
      [](auto to, auto, auto, size_t count) { Duplicate(to, 0.1F, count); });
}

TYPED_TEST(VectorOps, SumRoundsOnce) {
  for (const int terms : {1, 2, 5}) {
    const auto reference = [&](float x, float y) {
      float sum = x;
      for (int term = 1; term < terms; ++term) sum += term % 2 == 0 ? x : y;
      return sum;
    };
    this->expectEach("Sum", reference, [&](auto to, auto x, auto y, size_t count) {
      const auto termOf = [&](int term) { return term % 2 == 0 ? x : y; };
      Sum(to, terms, termOf, count);
    });
  }
}

TYPED_TEST(VectorOps, ReduceSumAndRmsNormAddInTheDocumentedOrder) {
  using T = TypeParam;
  std::vector<float> sums(kLength);
  std::vector<T> normalised(kLength);
  for (size_t at = 0; at < kLength; at += kTile) {
    const size_t count = std::min(kTile, kLength - at);
    std::vector<float> terms(count);
    for (size_t i = 0; i < count; ++i) terms[i] = toFloat(this->a[at + i]);
    sums[at] = sumOf(terms);
    referenceRmsNorm(&normalised[at], &this->a[at], &this->b[at], 0.25F, count);
  }
  expectTilesGive<float, T>(sums, this->a, this->b, [](auto to, auto x, auto, size_t count) {
    Duplicate(to, 0, count);
    ReduceSum(to, x, count);
  });
  expectTilesGive<T, T>(normalised, this->a, this->b, [](auto to, auto x, auto y, size_t count) {
    RmsNorm(to, x, y, 0.25F, count);
  });
}

template <class To, class From>
void expectCasts(const std::vector<From>& from) {
  using enum RoundMode;
  for (const RoundMode mode :
       {CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD}) {
    SCOPED_TRACE(static_cast<int>(mode));
    std::vector<To> expected(from.size());
    for (size_t i = 0; i < from.size(); ++i) expected[i] = fromFloat<To>(toFloat(from[i]), mode);
    expectTilesGive<To, From>(expected, from, from,
                              [&](auto to, auto x, auto, size_t n) { Cast(to, x, mode, n); });
  }
}

TYPED_TEST(VectorOps, CastRoundsAsAsked) {
  // Values of both 16-bit types, the ties between them, and what lies just beside either.
  std::vector<float> floats{INFINITY, -INFINITY, NAN, 3.4028235e38F, -0.0F};
  const auto addAround = [&](double low, double high) {
    for (const auto value : {static_cast<float>(low), static_cast<float>((low + high) / 2)}) {
      for (const float near :
           {std::nextafter(value, 0.0F), value, std::nextafter(value, INFINITY)}) {
        floats.insert(floats.end(), {near, -near});
      }
    }
  };
  for (int step = 0; step <= 201; ++step) {
    const int half = (kInfinityCode<Float16> - 1) * step / 201;
    const int brain = (kInfinityCode<Bfloat16> - 1) * step / 201;
    addAround(magnitudeOf<Float16>(half), magnitudeOf<Float16>(half + 1));
    addAround(magnitudeOf<Bfloat16>(brain), magnitudeOf<Bfloat16>(brain + 1));
  }
  std::vector<TypeParam> from(floats.size());
  for (size_t i = 0; i < from.size(); ++i) from[i] = fromFloat<TypeParam>(floats[i]);
  expectCasts<float>(from);
  expectCasts<Float16>(from);
  expectCasts<Bfloat16>(from);
}

TYPED_TEST(VectorOps, MmadMatchesTheReference) {
  constexpr size_t kM = 157, kN = 19, kK = 31;
  for (const bool transposed : {false, true}) {
    // The second product is added to the first.
    std::vector<double> expected(kM * kN);
    for (size_t i = 0; i < kM * kN * kK; ++i) {
      const size_t row = i / kK / kN, column = i / kK % kN, inner = i % kK;
      expected[i / kK] += 2.0 * toFloat(this->a[row * kK + inner]) *
                          toFloat(this->b[transposed ? column * kK + inner : inner * kN + column]);
    }
    onEveryTargetAndGrid([&](int blocks) {
      std::vector<float> c(kM * kN, NAN);
      Launch({.blocks = blocks}, [&] {
        for (const Tile rows : Tiling(kM, 13).OfThisBlock()) {
          for (const bool accumulate : {false, true}) {
            Mmad(tensorOf(c)[rows.offset * kN], tensorOf(this->a)[rows.offset * kK],
                 tensorOf(this->b), {rows.count, kN, kK, accumulate, transposed});
          }
        }
      });
      for (size_t i = 0; i < c.size(); ++i) ASSERT_NEAR(c[i], expected[i], 1e-3) << i;
    });
  }
}

// Operations run in strips while a prefetch is under way, and a strip's ends follow the address.
TYPED_TEST(VectorOps, AreUnchangedByPrefetchingAlignmentAndTheCallersRounding) {
  using T = TypeParam;
  for (const size_t skipped : {0, 1, 7}) {
    const size_t count = kLength - skipped;
    std::vector<T> expected = this->a;
    for (size_t i = skipped; i < kLength; ++i) {
      const T sum = fromFloat<T>(toFloat(this->a[i]) + toFloat(this->b[i - skipped]));
      expected[i] = fromFloat<T>(toFloat(sum) * 0.3F);
    }
    referenceRmsNorm(&expected[skipped], &expected[skipped], this->b.data(), 0, count);

    std::vector<T> got = this->a;
    std::fesetround(FE_UPWARD);
    Launch({}, [&] {
      const auto x = tensorOf(got)[skipped];
      const auto y = tensorOf(this->b);
      for (int again = 0; again < 3; ++again) Prefetch(y, kLength);
      Add(x, x, y, count);
      Muls(x, x, 0.3F, count);
      RmsNorm(x, x, y, 0, count);
    });
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(areSame(got, expected));
  }
}

}  // namespace
}  // namespace hcomm::test
