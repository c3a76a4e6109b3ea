#include "reference.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace hcomm::bench {
namespace {

// Over many ranks a product overflows, and a maximum or a bitwise and is always the same, so that
// it would hide a missing rank. At each index only this many, in rotation, affect those results.
constexpr size_t kDecidingRanks = 4;

// SplitMix64's finaliser.
uint64_t mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Any binary float format. It needs no infinity or NaN, because no input here leads to one.
class FloatFormat {
 public:
  explicit FloatFormat(const ElementType& type)
      : fractionBits_(type.fractionBits),
        signBit_(uint64_t{1} << (8 * type.bytes - 1)),
        bias_(static_cast<int>(signBit_ >> (fractionBits_ + 1)) - 1) {}

  // A value of either sign with a magnitude in [0.5, 2).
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

uint64_t Reference::weight(const ElementType& type, int rank, bool anyOrder) {
  const uint64_t random = mix64(rank + 1);
  return type.kind == NumberKind::kFloat ? FloatFormat(type).nearOne(random, anyOrder) : random | 1;
}

uint64_t Reference::input(int rank, size_t index) const {
  const bool isFloat = type_.kind == NumberKind::kFloat;
  if ((rank + index) % nranks_ >= kDecidingRanks) {
    if (op_ == hcommProd) return isFloat ? FloatFormat(type_).encode(1) : 1;
    // Repeating a value changes none of these, so the other ranks all give the same one.
    if (op_ == hcommMax || op_ == hcommMin || op_ == hcommBitAnd || op_ == hcommBitOr) {
      rank = nranks_;
    }
  }
  const uint64_t random = mix64(mix64(mix64(seed_) + rank) + index);
  if (isFloat) return FloatFormat(type_).nearOne(random, anyOrder_);
  return op_ == hcommProd ? random | 1 : random;  // Even factors would wrap to zero.
}

template <class Integer>
Integer Reference::foldIntegers(size_t index) const {
  const auto term = [&](int rank) {
    return wrap<Integer>(input(rank, index) * (weighted_ ? weight(type_, rank, anyOrder_) : 1),
                         type_);
  };
  Integer result = term(0);
  for (int rank = 1; rank < nranks_; ++rank) {
    result = wrap<Integer>(combine(op_, result, term(rank)), type_);
  }
  return op_ == hcommAvg ? result / nranks_ : result;
}

template <class Accumulator>
Accumulator Reference::foldFloats(size_t index) const {
  const FloatFormat format(type_);
  const auto term = [&](int rank) {
    const Accumulator factor = weighted_ ? format.decodeNormal(weight(type_, rank, anyOrder_)) : 1;
    return factor * static_cast<Accumulator>(format.decodeNormal(input(rank, index)));
  };
  Accumulator result = term(0);
  for (int rank = 1; rank < nranks_; ++rank) result = combine(op_, result, term(rank));
  return op_ == hcommAvg ? result / nranks_ : result;
}

uint64_t Reference::reduced(size_t index) const {
  if (type_.kind == NumberKind::kSigned) return foldIntegers<int64_t>(index);
  if (type_.kind == NumberKind::kUnsigned) return foldIntegers<uint64_t>(index);
  const bool wide = type_.id == hcommFloat64;
  return FloatFormat(type_).encode(wide ? foldFloats<double>(index) : foldFloats<float>(index));
}

}  // namespace hcomm::bench
