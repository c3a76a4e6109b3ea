// What the tests of faults share.
#pragma once

#include <chrono>
#include <csignal>
#include <thread>
#include <vector>

#include "core/units.h"
#include "support/collective_case.h"

namespace hcomm::test {

using namespace std::chrono_literals;  // NOLINT(*-using-*)

class Stopwatch {
 public:
  std::chrono::duration<double> elapsed() const {
    return std::chrono::steady_clock::now() - start_;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// By SIGKILL, whatever the process is doing then.
inline void dieAfter(std::chrono::nanoseconds delay) {
  sigevent event{.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec when{.it_value = {delay / 1s, (delay % 1s).count()}};
  timer_t timer{};
  ASSERT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  ASSERT_EQ(timer_settime(timer, 0, &when, nullptr), 0);
}

inline hcommResult_t sum(const Rank& self, size_t count, hcommStream_t stream = nullptr) {
  std::vector<float> values(count, 1);
  const hcommResult_t queued =
      hcommAllReduce(values.data(), values.data(), count, hcommFloat, hcommSum, self.comm, stream);
  return queued != hcommSuccess ? queued : hcommStreamSynchronize(stream);
}

inline hcommResult_t receiveOne(const Rank& self, int peer) {
  int value = 0;
  return hcommRecv(&value, 1, hcommInt, peer, self.comm, nullptr);
}

inline hcommResult_t join(Rank& self, const hcommUniqueId& id, const Job& job = {}) {
  hcommConfig_t config = job.config();
  return hcommCommInitRankConfig(&self.comm, self.ranks, id, self.rank, &config);
}

}  // namespace hcomm::test
