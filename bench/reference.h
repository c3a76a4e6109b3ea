// Inputs for a checked call, and the exact bits that their reduction must have.
#pragma once

#include <cstddef>
#include <cstdint>

#include "control_comm.h"
#include "elements.h"

namespace hcomm::bench {

// Scalar arithmetic that shares no code with the library. Elements are held in a word's low bits.
class Reference {
 public:
  // Each seed gives different inputs, so that stale data in a staging buffer cannot pass. Across
  // hosts the order of a reduction varies, so floats there get few enough bits to be exact in any.
  Reference(const ElementType& type, const Operator& op, RankInfo self, uint64_t seed)
      : type_(type), op_(op), self_(self), seed_(seed) {}

  // Returns a rank's PreMulSum scalar. It takes no seed, because one operator serves many checks.
  static uint64_t weight(const ElementType& type, RankInfo owner);

  uint64_t input(int rank, size_t index) const;
  uint64_t reduced(size_t index) const;

 private:
  uint64_t weightOf(int rank) const {
    return weight(type_, {rank, self_.nranks, self_.spansHosts});
  }
  template <class Integer>
  Integer foldIntegers(size_t index) const;
  template <class Accumulator>
  Accumulator foldFloats(size_t index) const;

  ElementType type_;
  Operator op_;
  RankInfo self_;
  uint64_t seed_;
};

}  // namespace hcomm::bench
