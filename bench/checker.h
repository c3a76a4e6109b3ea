// Fills a collective's input with known values, and counts the wrong elements in its output.
#pragma once

#include "bench_driver.h"
#include "call_sequence.h"
#include "reference.h"

namespace hcomm::bench {

class Checker final : public CheckedData {
 public:
  Checker(CallSequence& sequence, RankInfo self) : sequence_(sequence), self_(self) {}

  size_t distinctCalls() const override { return sequence_.calls().size(); }
  void select(uint64_t iteration) override { sequence_.select(iteration); }
  std::span<std::byte> input() override { return call().inputBytes(); }
  std::span<const std::byte> output() const override { return call().outputBytes(); }
  void reset(uint64_t seed) override;
  uint64_t countWrong() const override;

 private:
  const Call& call() const { return sequence_.current(); }

  CallSequence& sequence_;
  RankInfo self_;
  Reference reference_{call().type, call().op, self_, 0};
};

}  // namespace hcomm::bench
