// Lost wake-ups. The library's own sleeps are short, and would hide one; these sleep for long.
#include <fstream>
#include <map>

#include "faults/fault_test.h"
#include "support/internals.h"

namespace hcomm::test {
namespace {

using transport::Flag;
using transport::WaitStyle;
using transport::WakeupFutex;

constexpr auto kLost = 10s;

// Two threads begin each round together. One stores and wakes just as the other goes to sleep.
void raceSignalAgainstSleep(WaitStyle style, uint64_t rounds) {
  alignas(128) Flag flag = 0;
  alignas(128) WakeupFutex futex{};
  alignas(128) std::atomic<uint64_t> begun = 0;
  std::jthread signaller([&] {
    for (uint64_t round = 1; round <= rounds; ++round) {
      for (int polls = 0; begun < round; ++polls) {
        if (polls > 10000) std::this_thread::yield();
      }
      flag.store(round, std::memory_order_release);
      futex.wake(style);
    }
  });
  for (uint64_t round = 1; round <= rounds && !testing::Test::HasFailure(); ++round) {
    begun = round;
    // Polling moves the flag's line here, which keeps the signaller's store in its buffer.
    for (uint64_t polls = 0; polls < round % 256; ++polls) (void)flag.load();
    while (flag.load(std::memory_order_acquire) < round) {
      EXPECT_TRUE(futex.sleep(flag, round - 1, style, kLost)) << "lost in round " << round;
    }
  }
  begun = rounds;
}

TEST(Wakeups, AreNotLostWhenTheSignallerFences) {
  raceSignalAgainstSleep({.fenced = true}, 100000);
}

TEST(Wakeups, AreNotLostWhenTheSleeperCallsMembarrier) {
  if (!transport::enableMembarrier()) GTEST_SKIP() << "membarrier is denied";
  raceSignalAgainstSleep({.fenced = false}, 100000);
}

bool isAsleep(pid_t thread) {
  std::string number, name, state;
  std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat") >> number >> name >> state;
  return state == "S";
}

// Rank 0 sleeps on rank 1's futex, and then rank 1 acts.
void expectRingFrom(const std::function<void(Rank&)>& act) {
  const Latch asleep, woken;
  runRanks({}, [&](Rank& self) {
    if (self.rank == 1) {
      asleep.awaitArrivals(1);
      act(self);
      woken.awaitArrivals(1);
      hcommCommAbort(std::exchange(self.comm, nullptr));
      return;
    }
    const transport::Segment& segment = *internals(self).devComm().segment;
    std::atomic<pid_t> sleeper = 0;
    std::jthread thread([&] {
      const Flag never = 0;
      sleeper = gettid();
      EXPECT_TRUE(segment.rankState(1).futex.sleep(never, 0, {.fenced = true}, kLost));
      woken.arrive();
    });
    while (sleeper == 0 || !isAsleep(sleeper)) std::this_thread::sleep_for(1ms);
    asleep.arrive();
  });
}

TEST(Wakeups, ComeFromEverythingThatAPeerMayWaitFor) {
  const auto enterBarrier = [](Rank& self) {
    hcommStream_t stream = nullptr;
    ASSERT_OK(hcommStreamCreate(&stream));
    ASSERT_OK(hcommBarrier(self.comm, stream));
  };
  const std::map<std::string, std::function<void(Rank&)>> acts{
      {"collective", enterBarrier},
      {"send", [](Rank& self) { hcommSend(&self.rank, 1, hcommInt, 0, self.comm, nullptr); }},
      {"signal", [](Rank& self) { hcommSignal(0, 0, 0, 0, self.comm, nullptr); }},
      {"failure", [](Rank& self) { internals(self).devComm().errorState.abort(); }},
      {"destroy", [](Rank& self) { hcommCommDestroy(std::exchange(self.comm, nullptr)); }}};
  for (const auto& [name, act] : acts) {
    SCOPED_TRACE(name);
    expectRingFrom(act);
  }
}

}  // namespace
}  // namespace hcomm::test
