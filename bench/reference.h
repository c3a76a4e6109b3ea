// Inputs for a checked call, and the exact bits that their reduction must have.
#pragma once

#include <cstddef>
#include <cstdint>

#include "elements.h"
#include "shapes.h"

namespace hcomm::bench {

// Scalar arithmetic that shares no code with the library. An element is the low bits of a word.
class Reference {
 public:
  // Each seed gives other inputs, so that data left in a staging buffer cannot pass.
  // Across hosts the order of a fold differs, so floats there are short enough to be exact in any.
  Reference(const ElementType& type, const Operator& op, RankInfo self, uint64_t seed)
      : type_(type),
        op_(op.id),
        weighted_(op.weighted),
        nranks_(self.nranks),
        anyOrder_(self.spansHosts),
        seed_(seed) {}

  // A rank's PreMulSum scalar. It takes no seed, because one operator serves many checks.
  static uint64_t weight(const ElementType& type, int rank, bool anyOrder);

  uint64_t input(int rank, size_t index) const;
  uint64_t reduced(size_t index) const;

 private:
  template <class Integer>
  Integer foldIntegers(size_t index) const;
  template <class Accumulator>
  Accumulator foldFloats(size_t index) const;

  ElementType type_;
  hcommRedOp_t op_;
  bool weighted_;
  int nranks_;
  bool anyOrder_;
  uint64_t seed_;
};

}  // namespace hcomm::bench
