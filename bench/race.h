// Times and checks the contenders on one call.
#pragma once

#include <cstdint>
#include <functional>

#include "contender.h"
#include "results.h"
#include "timer.h"

namespace hcomm::bench {

class Race {
 public:
  Race(const Team& team, const Contenders& contenders, Method method)
      : team_(team), contenders_(contenders), method_(method) {}

  // Collective. After each round, `onRound` gets the fraction that is done.
  Heat run(const Call& call, const std::function<void(double)>& onRound);

 private:
  void runUntimed(Contender& contender, const Call& call) const;
  std::vector<Counter> countOneIteration(Contender& contender, const Call& call) const;
  void check(Contender& contender, const Call& call, Measurement& measurement);

  const Team& team_;
  const Contenders& contenders_;
  Method method_;
  uint64_t seed_ = 0;
};

}  // namespace hcomm::bench
