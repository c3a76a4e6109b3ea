// Runs a test's body once per rank, each in a process of its own.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "hcomm/hcomm.h"

#define ASSERT_OK(call) ASSERT_EQ(call, hcommSuccess) << hcommGetLastError(nullptr)
#define EXPECT_OK(call) EXPECT_EQ(call, hcommSuccess) << hcommGetLastError(nullptr)

// The call gives `result`, and a message that holds each of the strings.
#define EXPECT_FAILS(call, result, ...)                                            \
  do {                                                                             \
    EXPECT_EQ(call, result) << hcommGetLastError(nullptr);                         \
    for (const auto& expectedText : std::vector<std::string>{__VA_ARGS__}) {       \
      EXPECT_THAT(hcommGetLastError(nullptr), ::testing::HasSubstr(expectedText)); \
    }                                                                              \
  } while (false)

namespace hcomm::test {

inline constexpr std::array kEngines{"HOST", "AICPU_CacheDisable", "AICPU_TS", "CCU_SCHED",
                                     "CCU_MS"};

// Names a test's instance after its parameter, which is one of those.
inline constexpr auto kNamedByEngine = [](const auto& instance) {
  return std::string(instance.param);
};

class Cluster;

struct Job {
  int ranks = 2;
  const char* engine = nullptr;
  const char* algorithm = nullptr;
  size_t stagingBytes = 0;
  double timeout = 60;
  std::vector<int> killed;              // The ranks that the test means to die of SIGKILL.
  std::chrono::seconds timeLimit{600};  // After this, the ranks are ended and the test fails.

  const Cluster* cluster = nullptr;

  // The same job, with the cluster's ranks, each on its host.
  Job on(const Cluster& hosts) const;
  hcommConfig_t config() const;
};

struct Rank {
  uint64_t counter(const char* name) const;
  std::string lastEngine() const;
  std::string lastAlgorithm() const;

  int rank;
  int ranks;
  hcommComm_t comm;  // A body that ends the communicator itself sets this to null.
};

// Both fail the test if any rank fails an assertion, ends unexpectedly, takes too long or, under
// LeakSanitizer, leaks. Otherwise they skip it if any rank skips.
void runProcesses(const Job& job, const std::function<void(int rank)>& body);
void runRanks(const Job& job, const std::function<void(Rank&)>& body);

hcommUniqueId newId();
// One that the ranks can reach from their hosts.
hcommUniqueId idFor(const Job& job);

uint64_t peakResidentBytes();

// Owns a stream.
class Stream {
 public:
  Stream() { EXPECT_OK(hcommStreamCreate(&stream_)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { EXPECT_OK(hcommStreamDestroy(stream_)); }

  operator hcommStream_t() const { return stream_; }  // NOLINT(*-explicit-*)

 private:
  hcommStream_t stream_ = nullptr;
};

// A count that a test's processes share, to order their steps without the library's help.
class Latch {
 public:
  Latch();
  Latch(const Latch&) = delete;
  Latch& operator=(const Latch&) = delete;
  ~Latch();

  void arrive(int count = 1) const;
  int arrivals() const;
  void awaitArrivals(int count) const;

 private:
  std::atomic<int>* count_;
};

}  // namespace hcomm::test
