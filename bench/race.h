// Times the contenders against each other on one call.
//
// Each iteration rewrites the input and reads the output, one word per cache line, as an
// application would. Otherwise a zero-copy path is timed on lines that never leave their cache. The
// best time of that loop with no call in it is subtracted. The contenders take turns within each
// round, so that a disturbance hits them alike, and each gets its median round.
#pragma once

#include <cstdint>
#include <functional>

#include "contender.h"
#include "results.h"
#include "team.h"

namespace hcomm::bench {

struct Method {
  int iterations = 0;  // In each round. With 0, as many as fill a round's time.
  int warmups = 3;
  int rounds = 7;
  int calls = 1;   // In each iteration.
  int checks = 1;  // Before the timing, and again after it.
};

class Race {
 public:
  Race(const Team& team, const Contenders& contenders, Method method)
      : team_(team), contenders_(contenders), method_(method) {}

  // Collective. After each round, `onRound` gets the fraction that is done.
  Heat run(const Call& call, const std::function<void(double)>& onRound);

 private:
  void runUntimed(Contender& contender, const Call& call) const;
  std::vector<Counter> countOneIteration(Contender& contender, const Call& call) const;
  double secondsPerIteration(Contender& contender, const Call& call, uint64_t iterations) const;
  uint64_t warmUp(Contender& contender, const Call& call) const;
  void check(Contender& contender, const Call& call, Measurement& measurement);

  const Team& team_;
  const Contenders& contenders_;
  Method method_;
  uint64_t seed_ = 0;
};

}  // namespace hcomm::bench
