// Fills a collective's input with known values, and counts the wrong elements in its output.
#pragma once

#include "bench_driver.h"
#include "collectives.h"
#include "reference.h"

namespace hcomm::bench {

class Checker final : public CheckedData {
 public:
  Checker(const Call& call, RankInfo self) : call_(call), self_(self) {}

  std::span<std::byte> input() override { return call_.inputBytes(); }
  std::span<const std::byte> output() const override { return call_.outputBytes(); }
  void reset(uint64_t seed) override;
  uint64_t countWrong() const override;

 private:
  const Call& call_;
  RankInfo self_;
  Reference reference_{call_.type, call_.op, self_, 0};
};

}  // namespace hcomm::bench
