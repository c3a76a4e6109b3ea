// Some bits of a packed 64-bit word.
#pragma once

#include <cstdint>

namespace hcomm {

struct BitField {
  int shift, bits;

  constexpr uint64_t most() const { return (uint64_t{1} << bits) - 1; }
  constexpr uint64_t mask() const { return most() << shift; }
  constexpr uint64_t pack(auto value) const { return static_cast<uint64_t>(value) << shift; }

  template <class T = uint64_t>
  constexpr T of(uint64_t word) const {
    return static_cast<T>(word >> shift & most());
  }
};

}  // namespace hcomm
