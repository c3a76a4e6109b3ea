// A digest of a list of numbers, by which ranks find out that their lists differ.
#pragma once

#include <cstdint>

namespace hcomm {

// It guards against mistakes, not against forgery. Each step is a bijection, so lists that differ
// in one number never collide.
class Fingerprint {
 public:
  void add(uint64_t number) {
    word_ = (word_ ^ number) * kGoldenRatio;
    word_ ^= word_ >> 32;
  }
  uint64_t word() const { return word_; }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  uint64_t word_ = kGoldenRatio;
};

}  // namespace hcomm
