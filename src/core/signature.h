// What the ranks must agree on about a call, packed into the one word that opens its header.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "core/collective.h"
#include "core/config.h"
#include "core/data_type.h"

namespace hcomm {

class Signature {
 public:
  static constexpr uint64_t kMaxCount = (uint64_t{1} << 39) - 1;

  constexpr Signature() = default;
  constexpr explicit Signature(uint64_t word) : word_(word) {}
  constexpr Signature(Collective collective, uint64_t count, DataType type, ReduceOp op, int root)
      : word_(kCollective.put(collective) | kType.put(type) | kOp.put(op) | kRoot.put(root) |
              kCount.put(count)) {}

  auto operator<=>(const Signature&) const = default;  // NOLINT(modernize-use-nullptr)

  constexpr uint64_t word() const { return word_; }
  constexpr Collective collective() const { return kCollective.get<Collective>(word_); }
  constexpr DataType type() const { return kType.get<DataType>(word_); }
  constexpr ReduceOp op() const { return kOp.get<ReduceOp>(word_); }
  constexpr int root() const { return kRoot.get<int>(word_); }
  constexpr uint64_t count() const { return kCount.get<uint64_t>(word_); }
  constexpr Algorithm algorithm() const { return kAlgorithm.get<Algorithm>(word_); }

  constexpr Signature reducedBy(ReduceOp op) const {
    return Signature((word_ & ~kOp.mask()) | kOp.put(op));
  }
  constexpr Signature runBy(Algorithm algorithm) const {
    return Signature((word_ & ~kAlgorithm.mask()) | kAlgorithm.put(algorithm));
  }

  // Ranks whose buffers differ in kind may choose different algorithms for the same call.
  constexpr bool sameCallAs(Signature other) const {
    return ((word_ ^ other.word_) & ~kAlgorithm.mask()) == 0;
  }

  // For example "Reduce(count 8, float32, sum, root 0)".
  std::string describe() const;

 private:
  struct Field {
    int shift, bits;
    constexpr uint64_t mask() const { return ((uint64_t{1} << bits) - 1) << shift; }
    template <class T>
    constexpr uint64_t put(T value) const {
      return static_cast<uint64_t>(value) << shift;
    }
    template <class T>
    constexpr T get(uint64_t word) const {
      return static_cast<T>((word & mask()) >> shift);
    }
  };
  static constexpr Field kAlgorithm{0, 4};
  static constexpr Field kCollective{4, 4};
  static constexpr Field kType{8, 4};
  static constexpr Field kOp{12, 4};
  static constexpr Field kRoot{16, 9};
  static constexpr Field kCount{25, 39};

  uint64_t word_ = 0;
};

}  // namespace hcomm
