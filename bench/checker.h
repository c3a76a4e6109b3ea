// Fills a call's input with known values, and counts the wrong elements in its output.
#pragma once

#include <cstdint>

#include "collectives.h"
#include "reference.h"

namespace hcomm::bench {

class Checker {
 public:
  // Every rank must give the same seed.
  Checker(const Call& call, RankInfo self, uint64_t seed)
      : call_(call), rank_(self.rank), reference_(call.type, call.op, self, seed) {}

  void fillInput() const;

  // Makes every output element wrong, so that one which the call leaves alone is noticed.
  void poisonOutput() const;

  uint64_t countWrong() const;

 private:
  const Call& call_;
  int rank_;
  Reference reference_;
};

}  // namespace hcomm::bench
