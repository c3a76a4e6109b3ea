#include "reference.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace hcomm::bench {
namespace {

// Over many ranks a product overflows, and a maximum or a bitwise AND hardly varies, which would
// hide a missing rank. So at each index only this many ranks, in rotation, affect those results.
constexpr size_t kDecidingRanks = 4;

// SplitMix64's finaliser.
uint64_t mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Encodes and decodes any binary float format. It needs no infinity or NaN, because no input here
// leads to one.
class FloatFormat {
 public:
  explicit FloatFormat(const ElementType& type)
      : fractionBits_(type.fractionBits),
        signBit_(uint64_t{1} << (8 * type.bytes - 1)),
        bias_(static_cast<int>(signBit_ >> (fractionBits_ + 1)) - 1) {}

  // Returns a value of either sign with a magnitude in [0.5, 2). A short one has few fraction bits.
  uint64_t nearOne(uint64_t random, bool isShort) const {
    constexpr int kShortFractionBits = 3;
    const int dropped = isShort ? std::max(fractionBits_ - kShortFractionBits, 0) : 0;
    return (random & signBit_) + encode(0.5) + (random % (2 * implicitBit()) >> dropped << dropped);
  }

  double decodeNormal(uint64_t bits) const {
    const int exponent = static_cast<int>((bits & ~signBit_) >> fractionBits_) - bias_;
    const double magnitude =
        std::ldexp(implicitBit() + bits % implicitBit(), exponent - fractionBits_);
    return (bits & signBit_) != 0 ? -magnitude : magnitude;
  }

  // Rounds to nearest even. The significand is added, so that rounding up carries into the
  // exponent.
  uint64_t encode(double value) const {
    const int exponent = std::max(std::ilogb(value), 1 - bias_);
    const double significand = std::rint(std::ldexp(std::abs(value), fractionBits_ - exponent));
    return (std::signbit(value) ? signBit_ : 0) + (exponent + bias_ - 1) * implicitBit() +
           static_cast<uint64_t>(significand);
  }

 private:
  uint64_t implicitBit() const { return uint64_t{1} << fractionBits_; }

  int fractionBits_;
  uint64_t signBit_;
  int bias_;
};

// Wraps to the type's width, and extends by the sign or with zeros, as Integer does.
template <class Integer>
Integer wrap(uint64_t bits, const ElementType& type) {
  const size_t spare = 64 - 8 * type.bytes;
  return static_cast<Integer>(bits << spare) >> spare;
}

template <class Number>
Number combine(hcommRedOp_t op, Number a, Number b) {
  if (op == hcommMax) return std::max(a, b);
  if (op == hcommMin) return std::min(a, b);
  if constexpr (std::is_floating_point_v<Number>) {
    return op == hcommProd ? a * b : a + b;
  } else {
    if (op == hcommBitAnd) return a & b;
    if (op == hcommBitOr) return a | b;
    if (op == hcommBitXor) return a ^ b;
    const auto x = static_cast<uint64_t>(a);  // Signed overflow is undefined.
    return static_cast<Number>(op == hcommProd ? x * b : x + b);
  }
}

}  // namespace

uint64_t Reference::weight(const ElementType& type, RankInfo owner) {
  const uint64_t random = mix64(owner.rank + 1);
  return type.kind == NumberKind::kFloat ? FloatFormat(type).nearOne(random, owner.spansHosts)
                                         : random | 1;
}

uint64_t Reference::input(int rank, size_t index) const {
  const bool isFloat = type_.kind == NumberKind::kFloat;
  if ((rank + index) % self_.nranks >= kDecidingRanks) {
    if (op_.id == hcommProd) return isFloat ? FloatFormat(type_).encode(1) : 1;
    // Repeating a value changes none of these, so the other ranks all give the same one.
    if (op_.id == hcommMax || op_.id == hcommMin || op_.id == hcommBitAnd || op_.id == hcommBitOr) {
      rank = self_.nranks;
    }
  }
  const uint64_t random = mix64(mix64(mix64(seed_) + rank) + index);
  if (isFloat) return FloatFormat(type_).nearOne(random, self_.spansHosts);
  return op_.id == hcommProd ? random | 1 : random;  // Even factors would wrap to zero.
}

template <class Integer>
Integer Reference::foldIntegers(size_t index) const {
  const auto term = [&](int rank) {
    return wrap<Integer>(input(rank, index) * (op_.weighted ? weightOf(rank) : 1), type_);
  };
  Integer result = term(0);
  for (int rank = 1; rank < self_.nranks; ++rank) {
    result = wrap<Integer>(combine(op_.id, result, term(rank)), type_);
  }
  return op_.id == hcommAvg ? result / self_.nranks : result;
}

template <class Accumulator>
Accumulator Reference::foldFloats(size_t index) const {
  const FloatFormat format(type_);
  const auto term = [&](int rank) {
    const Accumulator factor = op_.weighted ? format.decodeNormal(weightOf(rank)) : 1;
    return factor * static_cast<Accumulator>(format.decodeNormal(input(rank, index)));
  };
  Accumulator result = term(0);
  for (int rank = 1; rank < self_.nranks; ++rank) result = combine(op_.id, result, term(rank));
  return op_.id == hcommAvg ? result / self_.nranks : result;
}

uint64_t Reference::reduced(size_t index) const {
  if (type_.kind == NumberKind::kSigned) return foldIntegers<int64_t>(index);
  if (type_.kind == NumberKind::kUnsigned) return foldIntegers<uint64_t>(index);
  const bool wide = type_.id == hcommFloat64;
  return FloatFormat(type_).encode(wide ? foldFloats<double>(index) : foldFloats<float>(index));
}

}  // namespace hcomm::bench
