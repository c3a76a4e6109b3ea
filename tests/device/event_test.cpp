// Events and host callbacks.
#include <csignal>
#include <thread>

#include "support/collective_case.h"

namespace hcomm::test {
namespace {

using namespace std::chrono_literals;

hcommEvent_t newEvent() {
  hcommEvent_t event = nullptr;
  EXPECT_OK(hcommEventCreate(&event));
  return event;
}

// Holds a stream back until open() is called.
class Gate {
 public:
  Gate(const Rank& self, hcommStream_t stream) : self_(self) {
    hcommWaitSignalDesc_t wait{1, self.rank, 0, 0};
    EXPECT_OK(hcommWaitSignal(1, &wait, self.comm, stream));
  }
  void open() const { EXPECT_OK(hcommSignal(self_.rank, 0, 0, 0, self_.comm, nullptr)); }

 private:
  const Rank& self_;
};

TEST(Events, HoldOneStreamBackUntilAnotherHasReachedThem) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const Stream first, second;
    const hcommEvent_t event = newEvent();
    EXPECT_OK(hcommEventQuery(event));
    std::array<int, 3> values{7, 0, 0};
    const Gate gate(self, first);
    ASSERT_OK(hcommMemcpyAsync(&values[1], values.data(), sizeof(int), first));
    ASSERT_OK(hcommEventRecord(event, first));
    ASSERT_OK(hcommStreamWaitEvent(second, event));
    ASSERT_OK(hcommMemcpyAsync(&values[2], &values[1], sizeof(int), second));
    EXPECT_EQ(hcommEventQuery(event), hcommInProgress);
    // The stream waits for what the event stood for then, whatever becomes of it now.
    ASSERT_OK(hcommEventRecord(event, nullptr));
    ASSERT_OK(hcommEventDestroy(event));
    EXPECT_EQ(hcommStreamQuery(second), hcommInProgress);
    gate.open();
    ASSERT_OK(hcommStreamSynchronize(second));
    EXPECT_EQ(values[2], 7);
  });
}

TEST(Events, MeasureTheTimeOfTheWorkBetweenThem) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const Stream stream;
    const hcommEvent_t start = newEvent();
    const hcommEvent_t end = newEvent();
    float milliseconds = 0;
    EXPECT_FAILS(hcommEventElapsedTime(&milliseconds, start, end), hcommInvalidArgument,
                 "never been recorded");
    const Gate gate(self, stream);
    ASSERT_OK(hcommEventRecord(start, stream));
    ASSERT_OK(hcommLaunchHostFunc(
        stream, [](void*) { std::this_thread::sleep_for(20ms); }, nullptr));
    ASSERT_OK(hcommEventRecord(end, stream));
    EXPECT_EQ(hcommEventElapsedTime(&milliseconds, start, end), hcommInProgress);
    const auto before = std::chrono::steady_clock::now();
    gate.open();
    ASSERT_OK(hcommEventSynchronize(end));
    const std::chrono::duration<float, std::milli> around =
        std::chrono::steady_clock::now() - before;
    ASSERT_OK(hcommEventElapsedTime(&milliseconds, start, end));
    EXPECT_GE(milliseconds, 20);
    EXPECT_LE(milliseconds, around.count());
  });
}

TEST(Callbacks, RunInTheStreamsOrderWithoutAnyoneWaiting) {
  const Latch called;
  runRanks({}, [&](Rank& self) {
    struct State {
      const Latch& latch;
      int value = 1;
    } state{called};
    const Stream stream;
    ASSERT_OK(hcommLaunchHostFunc(
        stream, [](void* data) { static_cast<State*>(data)->value += 2; }, &state));
    ASSERT_OK(hcommAllReduce(&state.value, &state.value, 1, hcommInt, hcommSum, self.comm, stream));
    const auto last = [](hcommStream_t /*stream*/, hcommResult_t status, void* data) {
      EXPECT_EQ(status, hcommSuccess);
      EXPECT_EQ(static_cast<State*>(data)->value, 6);
      static_cast<State*>(data)->latch.arrive();
    };
    ASSERT_OK(hcommStreamAddCallback(stream, last, &state));
    called.awaitArrivals(2);
  });
}

TEST(Failures, ReachEventsCallbacksAndWaitingStreams) {
  runRanks({.killed = {1}}, [](Rank& self) {
    if (self.rank == 1) raise(SIGKILL);
    const Stream failing, waiting;
    const hcommEvent_t event = newEvent();
    hcommResult_t told = hcommSuccess;
    ASSERT_OK(hcommBarrier(self.comm, failing));
    ASSERT_OK(hcommLaunchHostFunc(
        failing, [](void*) { ADD_FAILURE() << "it ran after a failure"; }, nullptr));
    const auto tell = [](hcommStream_t /*stream*/, hcommResult_t status, void* data) {
      *static_cast<hcommResult_t*>(data) = status;
    };
    ASSERT_OK(hcommStreamAddCallback(failing, tell, &told));
    ASSERT_OK(hcommEventRecord(event, failing));
    ASSERT_OK(hcommStreamWaitEvent(waiting, event));
    EXPECT_FAILS(hcommEventSynchronize(event), hcommRemoteError, "rank 1 died");
    EXPECT_EQ(told, hcommRemoteError);
    EXPECT_FAILS(hcommStreamSynchronize(waiting), hcommRemoteError, "rank 1 died");
    EXPECT_FAILS(hcommStreamSynchronize(failing), hcommRemoteError, "rank 1 died");
  });
}

}  // namespace
}  // namespace hcomm::test
