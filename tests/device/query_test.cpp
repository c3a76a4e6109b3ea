// Queries, which never block and never run the user's code.
#include "faults/fault_test.h"

namespace hcomm::test {
namespace {

// Stays in the function until the querying thread has come back from a query.
struct HostFunction {
  static void run(void* data) {
    auto& self = *static_cast<HostFunction*>(data);
    self.thread = std::this_thread::get_id();
    self.entered.arrive();
    if (self.thread != self.querier) self.released.awaitArrivals(1);
  }

  const std::thread::id querier = std::this_thread::get_id();
  std::thread::id thread;
  Latch entered, released;
};

TEST(Queries, LeaveHostFunctionsAndCallbacksToTheWorker) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    const Stream stream;
    hcommEvent_t event = nullptr;
    ASSERT_OK(hcommEventCreate(&event));
    for (int variant = 0; variant < 40; ++variant) {
      HostFunction function;
      const auto callback = [](hcommStream_t, hcommResult_t, void* data) {
        HostFunction::run(data);
      };
      ASSERT_OK(variant % 2 == 0 ? hcommLaunchHostFunc(stream, HostFunction::run, &function)
                                 : hcommStreamAddCallback(stream, callback, &function));
      ASSERT_OK(hcommEventRecord(event, stream));
      const auto query = [&] {
        return variant % 4 < 2 ? hcommStreamQuery(stream) : hcommEventQuery(event);
      };
      do {
        ASSERT_EQ(query(), hcommInProgress);
      } while (function.entered.arrivals() == 0);
      EXPECT_EQ(query(), hcommInProgress);
      function.released.arrive();
      while (query() == hcommInProgress) {
      }
      ASSERT_OK(query());
      ASSERT_NE(function.thread, function.querier);
    }
    EXPECT_OK(hcommEventDestroy(event));
  });
}

TEST(Queries, SeeALargeCopyEndWhileAHostFunctionHoldsTheWorkerUp) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    const Stream blocked, polled;
    HostFunction function;
    ASSERT_OK(hcommLaunchHostFunc(blocked, HostFunction::run, &function));
    function.entered.awaitArrivals(1);
    std::vector<char> from(4 * kMiB, 1), to(from.size());
    ASSERT_OK(hcommMemcpyAsync(to.data(), from.data(), from.size(), polled));
    for (const Stopwatch watch;
         hcommStreamQuery(polled) == hcommInProgress && watch.elapsed() < 30s;) {
    }
    EXPECT_OK(hcommStreamQuery(polled));
    function.released.arrive();
    ASSERT_OK(hcommStreamSynchronize(blocked));
    EXPECT_TRUE(to == from);
  });
}

TEST(Queries, GetAReplyToASendOnAnotherStreamWhileAHostFunctionHoldsTheWorkerUp) {
  runRanks({.timeout = 10}, [](Rank& self) {
    int reply = 0;
    if (self.rank == 1) {
      ASSERT_OK(receiveOne(self, 0));
      ASSERT_OK(hcommSend(&self.rank, 1, hcommInt, 0, self.comm, nullptr));
      return;
    }
    const Stream blocked, sending, polled;
    HostFunction function;
    ASSERT_OK(hcommLaunchHostFunc(blocked, HostFunction::run, &function));
    function.entered.awaitArrivals(1);
    ASSERT_OK(hcommSend(&self.rank, 1, hcommInt, 1, self.comm, sending));
    ASSERT_OK(hcommRecv(&reply, 1, hcommInt, 1, self.comm, polled));
    for (const Stopwatch watch;
         hcommStreamQuery(polled) == hcommInProgress && watch.elapsed() < 30s;) {
    }
    EXPECT_EQ(reply, 1);
    function.released.arrive();
    ASSERT_OK(hcommStreamSynchronize(blocked));
  });
}

TEST(Queries, AloneBringCallsOfAnySizeToTheirEnd) {
  runRanks({}, [](Rank& self) {
    const Stream stream;
    for (const size_t count : {1, 10000, 2000000}) {
      std::vector<int> values(count, 1);
      ASSERT_OK(hcommAllReduce(values.data(), values.data(), count, hcommInt, hcommSum, self.comm,
                               stream));
      while (hcommStreamQuery(stream) == hcommInProgress) {
      }
      ASSERT_OK(hcommStreamQuery(stream));
      EXPECT_EQ(std::ranges::count(values, 2), count);
    }
  });
}

}  // namespace
}  // namespace hcomm::test
