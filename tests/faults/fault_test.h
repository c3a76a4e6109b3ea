// What the tests of faults share.
#pragma once

#include <chrono>
#include <csignal>
#include <thread>
#include <vector>

#include "core/units.h"
#include "support/trial.h"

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
