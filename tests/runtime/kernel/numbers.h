// A scalar statement of the three float types, sharing no code with the vector cores.
#pragma once

#include <bit>
#include <cmath>
#include <hcomm/kernel.hpp>
#include <random>
#include <vector>

#include "support/ranks.h"

namespace hcomm::test {

using kernel::RoundMode;

template <class T>
inline constexpr int kFractionBits = std::is_same_v<T, Float16> ? 10 : 7;
template <class T>
inline constexpr int kInfinityCode = 0x7fff >> kFractionBits<T> << kFractionBits<T>;

// Of a 16-bit code without its sign. Infinity's is the power of two that it stands in for.
template <class T>
double magnitudeOf(int code) {
  static const std::vector<double> table = [] {
    constexpr int kOne = 1 << kFractionBits<T>;
    constexpr int kBias = kInfinityCode<T> / kOne / 2;
    std::vector<double> values;
    for (int each = 0; each <= kInfinityCode<T>; ++each) {
      values.push_back(std::ldexp(each < kOne ? each : kOne + each % kOne,
                                  std::max(each / kOne, 1) - kBias - kFractionBits<T>));
    }
    return values;
  }();
  return table[code];
}

inline float toFloat(float value) { return value; }

template <class T>
float toFloat(T value) {
  const int code = value.bits & 0x7fff;
  if (code > kInfinityCode<T>) return NAN;
  const float size = code == kInfinityCode<T> ? INFINITY : static_cast<float>(magnitudeOf<T>(code));
  return value.bits == code ? size : -size;
}

template <class T>
T fromFloat(float value, RoundMode mode = RoundMode::CAST_RINT) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    const auto coded = [&](int code) {
      return T{static_cast<uint16_t>(code | (std::signbit(value) ? 0x8000 : 0))};
    };
    if (!std::isfinite(value)) return coded(std::isnan(value) ? 0x7fff : kInfinityCode<T>);
    const double size = std::abs(value);
    int below = 0;
    for (int step = 0x4000; step != 0; step /= 2) {
      if (below + step < kInfinityCode<T> && magnitudeOf<T>(below + step) <= size) below += step;
    }
    if (magnitudeOf<T>(below) == size) return coded(below);
    const double middle = (magnitudeOf<T>(below) + magnitudeOf<T>(below + 1)) / 2;
    bool outward = size > middle || (size == middle && below % 2 == 1);
    if (mode == RoundMode::CAST_FLOOR) outward = value < 0;
    if (mode == RoundMode::CAST_CEIL) outward = value > 0;
    if (mode == RoundMode::CAST_ROUND) outward = size >= middle;
    if (mode == RoundMode::CAST_TRUNC) outward = false;
    if (mode == RoundMode::CAST_ODD) outward = below % 2 == 0;
    return coded(outward ? below + 1 : below);
  }
}

template <class T>
std::vector<T> randomValues(size_t count, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::normal_distribution<float> normal(0, 3);
  std::vector<T> values(count);
  for (T& value : values) value = fromFloat<T>(normal(random));
  return values;
}

// In the documented order.
inline float sumOf(const std::vector<float>& terms) {
  std::array<float, 32> partials{};
  for (size_t i = 0; i < terms.size(); ++i) partials[i % 32] += terms[i];
  for (size_t half = 16; half != 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) partials[i] += partials[i + half];
  }
  return partials[0];
}

template <class T>
void referenceRmsNorm(T* to, const T* from, const T* weight, float epsilon, size_t count) {
  std::vector<float> squares(count);
  for (size_t i = 0; i < count; ++i) squares[i] = toFloat(from[i]) * toFloat(from[i]);
  const float scale = 1 / std::sqrt(sumOf(squares) / static_cast<float>(count) + epsilon);
  for (size_t i = 0; i < count; ++i) {
    to[i] = fromFloat<T>(toFloat(from[i]) * scale * toFloat(weight[i]));
  }
}

// Bit for bit, except that all NaNs are equal.
template <class T>
testing::AssertionResult areSame(const std::vector<T>& got, const std::vector<T>& expected) {
  if (got.size() != expected.size()) return testing::AssertionFailure() << "the lengths differ";
  for (size_t i = 0; i < got.size(); ++i) {
    const float a = toFloat(got[i]);
    const float b = toFloat(expected[i]);
    if (std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b)) continue;
    if (std::isnan(a) && std::isnan(b)) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a << ", not " << b;
  }
  return testing::AssertionSuccess();
}

template <class Vector>
auto tensorOf(Vector& values) {
  return kernel::GlobalTensor(values.data(), values.size());
}

// The result of a launch, whose message is then the thread's last error.
template <class Kernel>
hcommResult_t resultOf(const kernel::LaunchConfig& config, Kernel body) {
  try {
    kernel::Launch(config, body);
    return hcommSuccess;
  } catch (const Exception& error) {
    return error.result();
  }
}

}  // namespace hcomm::test
