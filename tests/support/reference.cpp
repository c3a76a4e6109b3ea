#include "support/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>

namespace hcomm::test {
namespace {

using Bytes = std::vector<std::byte>;

// A codec says how an element lies in memory (`Stored`) and what it is computed in (`Value`).
template <class T>
struct Plain {
  using Stored = T;
  using Value = T;
  static T decode(T stored) { return stored; }
  static T encode(T value) { return value; }
};

// Works from the definition of a floating-point number, where the kernels use bit tricks.
template <class Bits, int kExponentBits, bool kHasInfinity = true>
struct NarrowFloat {
  using Stored = Bits;
  using Value = float;

  static constexpr bool kSaturates = sizeof(Bits) == 1;
  static constexpr int kFractionBits = 8 * sizeof(Bits) - 1 - kExponentBits;
  static constexpr int kMinExponent = 2 - (1 << (kExponentBits - 1));
  static constexpr int kImplicitOne = 1 << kFractionBits;
  static constexpr int kSign = 1 << (kExponentBits + kFractionBits);
  static constexpr int kNan = kSign - 1;
  static constexpr int kFirstNonFinite = kHasInfinity ? kSign - kImplicitOne : kNan;
  static constexpr int kOverflow = kSaturates ? kFirstNonFinite - 1 : kFirstNonFinite;

  static float decode(Bits bits) {
    const float magnitude = decodeMagnitude(bits % kSign);
    return bits >= kSign ? -magnitude : magnitude;
  }

  static Bits encode(float value) {
    return (std::signbit(value) ? kSign : 0) + encodeMagnitude(std::fabs(value));
  }

  static float decodeMagnitude(int code) {
    if (kHasInfinity && code == kFirstNonFinite) return std::numeric_limits<float>::infinity();
    if (code >= kFirstNonFinite) return std::numeric_limits<float>::quiet_NaN();
    // Subnormals share the spacing of the lowest binade.
    const int binade = std::max(code / kImplicitOne - 1, 0);
    const auto steps = static_cast<float>(code - binade * kImplicitOne);
    return std::ldexp(steps, kMinExponent + binade - kFractionBits);
  }

  static int encodeMagnitude(double magnitude) {
    if (std::isnan(magnitude)) return kNan;
    if (std::isinf(magnitude)) return kOverflow;
    if (magnitude == 0) return 0;
    const int exponent = std::max(std::ilogb(magnitude), kMinExponent);
    const double steps = std::nearbyint(std::ldexp(magnitude, kFractionBits - exponent));
    return std::min((exponent - kMinExponent) * kImplicitOne + static_cast<int>(steps), kOverflow);
  }
};

template <class Visitor>
auto withCodec(DataType type, Visitor visit) {
  switch (type) {
    case DataType::kInt8: return visit(Plain<int8_t>{});
    case DataType::kUint8: return visit(Plain<uint8_t>{});
    case DataType::kInt16: return visit(Plain<int16_t>{});
    case DataType::kUint16: return visit(Plain<uint16_t>{});
    case DataType::kInt32: return visit(Plain<int32_t>{});
    case DataType::kUint32: return visit(Plain<uint32_t>{});
    case DataType::kInt64: return visit(Plain<int64_t>{});
    case DataType::kUint64: return visit(Plain<uint64_t>{});
    case DataType::kFloat32: return visit(Plain<float>{});
    case DataType::kFloat64: return visit(Plain<double>{});
    case DataType::kFloat16: return visit(NarrowFloat<uint16_t, 5>{});
    case DataType::kBfloat16: return visit(NarrowFloat<uint16_t, 8>{});
    case DataType::kFloat8e4m3: return visit(NarrowFloat<uint8_t, 4, /*kHasInfinity=*/false>{});
    case DataType::kFloat8e5m2: return visit(NarrowFloat<uint8_t, 5>{});
  }
  throw std::invalid_argument("unknown data type");
}

template <class Codec>
auto valueAt(std::span<const std::byte> elements, size_t index) {
  typename Codec::Stored stored;
  std::memcpy(&stored, &elements[index * sizeof stored], sizeof stored);
  return Codec::decode(stored);
}

template <std::integral T>
T combine(ReduceOp op, T a, T b) {
  switch (op) {
    case ReduceOp::kProd:
      return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case ReduceOp::kMax: return std::max(a, b);
    case ReduceOp::kMin: return std::min(a, b);
    case ReduceOp::kBitAnd: return a & b;
    case ReduceOp::kBitOr: return a | b;
    case ReduceOp::kBitXor: return a ^ b;
    default: return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  }
}

template <std::floating_point T>
T combine(ReduceOp op, T a, T b) {
  if (op == ReduceOp::kProd) return a * b;
  if (op != ReduceOp::kMin && op != ReduceOp::kMax) return a + b;
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<T>::quiet_NaN();
  const bool aIsLower = a == b ? std::signbit(a) : a < b;
  return aIsLower == (op == ReduceOp::kMin) ? a : b;
}

template <class T>
T average(T sum, size_t terms) {
  if constexpr (std::is_floating_point_v<T>) {
    return sum / static_cast<T>(terms);
  } else {
    using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<T>(sum / static_cast<Wide>(terms));
  }
}

uint64_t splitMix64(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Either sign, a full fraction, and a magnitude in [2^-6, 2^2), where every format is normal.
double moderateFloat(uint64_t random) {
  constexpr uint64_t kExponentField = uint64_t{0x7ff} << 52;
  const uint64_t exponent = 1023 - 6 + (random >> 52) % 8;
  return std::bit_cast<double>((random & ~kExponentField) | exponent << 52);
}

}  // namespace

Bytes referenceFold(DataType type, ReduceOp op, std::span<const Bytes> inputs,
                    std::span<const Bytes> weights) {
  const bool weighted = op == ReduceOp::kPreMulSum;
  if (inputs.empty() || !appliesTo(op, type) || (weighted && weights.size() != inputs.size())) {
    throw std::invalid_argument("referenceFold needs inputs, an operator for them and its weights");
  }
  return withCodec(type, [&]<class Codec>(Codec) {
    Bytes result(inputs.front().size());
    const size_t count = result.size() / sizeOf(type);
    for (size_t i = 0; i < count; ++i) {
      typename Codec::Value folded{};
      for (size_t s = 0; s < inputs.size(); ++s) {
        auto term = valueAt<Codec>(inputs[s], i);
        if (weighted) term = combine(ReduceOp::kProd, term, valueAt<Codec>(weights[s], 0));
        folded = s == 0 ? term : combine(op, folded, term);
      }
      if (op == ReduceOp::kAvg) folded = average(folded, inputs.size());
      const auto stored = Codec::encode(folded);
      std::memcpy(&result[i * sizeof stored], &stored, sizeof stored);
    }
    return result;
  });
}

std::vector<float> toFloats(DataType type, std::span<const std::byte> elements) {
  return withCodec(type, [&]<class Codec>(Codec) {
    std::vector<float> values(elements.size() / sizeOf(type));
    for (size_t i = 0; i < values.size(); ++i) values[i] = valueAt<Codec>(elements, i);
    return values;
  });
}

Bytes fromFloats(DataType type, std::span<const float> values) {
  return withCodec(type, [&]<class Codec>(Codec) {
    Bytes elements(values.size() * sizeOf(type));
    for (size_t i = 0; i < values.size(); ++i) {
      const auto stored = Codec::encode(static_cast<typename Codec::Value>(values[i]));
      std::memcpy(&elements[i * sizeof stored], &stored, sizeof stored);
    }
    return elements;
  });
}

Quantised referenceQuantise(DataType to, std::span<const float> row) {
  const bool integer = to == DataType::kInt8;
  const size_t group = integer ? row.size() : 128;
  std::vector<float> scales;
  std::vector<float> scaled;
  for (size_t first = 0; first < row.size(); first += group) {
    const std::span<const float> values = row.subspan(first, std::min(group, row.size() - first));
    float largest = 1e-4F;
    for (const float value : values) largest = combine(ReduceOp::kMax, largest, std::fabs(value));
    scales.push_back(largest / (integer ? 127.0F : 448.0F));
    for (const float value : values) {
      const float quotient = value / scales.back();
      scaled.push_back(!integer ? quotient : std::isnan(quotient) ? 0 : std::nearbyint(quotient));
    }
  }
  return {fromFloats(to, scaled), scales};
}

Bytes randomElements(DataType type, size_t count, uint64_t seed) {
  return withCodec(type, [&]<class Codec>(Codec) {
    using Value = typename Codec::Value;
    Bytes elements(count * sizeOf(type));
    uint64_t state = splitMix64(seed);
    for (size_t i = 0; i < count; ++i) {
      const uint64_t random = splitMix64(state);
      const auto stored =
          Codec::encode(std::is_integral_v<Value> ? static_cast<Value>(random)
                                                  : static_cast<Value>(moderateFloat(random)));
      std::memcpy(&elements[i * sizeof stored], &stored, sizeof stored);
    }
    return elements;
  });
}

std::optional<size_t> firstDifference(DataType type, std::span<const std::byte> a,
                                      std::span<const std::byte> b) {
  if (a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0)) {
    return std::nullopt;
  }
  return withCodec(type, [&]<class Codec>(Codec) -> std::optional<size_t> {
    constexpr size_t kWidth = sizeof(typename Codec::Stored);
    const size_t common = std::min(a.size(), b.size()) / kWidth;
    for (size_t i = 0; i < common; ++i) {
      if (std::memcmp(&a[i * kWidth], &b[i * kWidth], kWidth) == 0) continue;
      if (!std::isnan(valueAt<Codec>(a, i)) || !std::isnan(valueAt<Codec>(b, i))) return i;
    }
    if (a.size() != b.size()) return common;
    return std::nullopt;
  });
}

}  // namespace hcomm::test
