// What the ranks must agree on about a call, packed into the one word that opens its header.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "core/bit_field.h"
#include "core/collective.h"
#include "core/config.h"
#include "core/data_type.h"
#include "core/units.h"

namespace hcomm {

class Signature {
 public:
  static constexpr uint64_t kMaxCount = (uint64_t{1} << 38) - 1;

  constexpr Signature() = default;
  constexpr explicit Signature(uint64_t word) : word_(word) {}
  constexpr Signature(Collective collective, uint64_t count, DataType type, ReduceOp op, int root)
      : word_(kCollective.pack(collective) | kType.pack(type) | kOp.pack(op) | kRoot.pack(root) |
              kCount.pack(count)) {}

  auto operator<=>(const Signature&) const = default;  // NOLINT(modernize-use-nullptr)

  constexpr uint64_t word() const { return word_; }
  constexpr Collective collective() const { return kCollective.of<Collective>(word_); }
  constexpr DataType type() const { return kType.of<DataType>(word_); }
  constexpr ReduceOp op() const { return kOp.of<ReduceOp>(word_); }
  constexpr int root() const { return kRoot.of<int>(word_); }
  constexpr uint64_t count() const { return kCount.of<uint64_t>(word_); }
  constexpr Algorithm algorithm() const { return kAlgorithm.of<Algorithm>(word_); }

  constexpr Signature reducedBy(ReduceOp op) const {
    return Signature((word_ & ~kOp.mask()) | kOp.pack(op));
  }
  constexpr Signature runBy(Algorithm algorithm) const {
    return Signature((word_ & ~kAlgorithm.mask()) | kAlgorithm.pack(algorithm));
  }

  // Ranks whose buffers differ in kind may choose different algorithms for the same call.
  constexpr bool sameCallAs(Signature other) const {
    return ((word_ ^ other.word_) & ~kAlgorithm.mask()) == 0;
  }

  // Its top bits differ for signatures whose counts are close.
  constexpr uint64_t hash() const { return fibonacciHash(count() + (word_ << 38 >> 14)); }

  // For example "Reduce(count 8, float32, sum, root 0)".
  std::string describe() const;

 private:
  static constexpr BitField kAlgorithm{0, 4};
  static constexpr BitField kCollective{4, 5};
  static constexpr BitField kType{9, 4};
  static constexpr BitField kOp{13, 4};
  static constexpr BitField kRoot{17, 9};
  static constexpr BitField kCount{26, 38};

  uint64_t word_ = 0;
};

}  // namespace hcomm
