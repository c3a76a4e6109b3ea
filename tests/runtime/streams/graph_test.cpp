// Graphs.
#include "support/collective_case.h"

namespace hcomm::test {
namespace {

using Values = std::vector<int>;

hcommGraph_t capture(hcommStream_t stream, const std::function<void()>& calls) {
  hcommGraph_t graph = nullptr;
  EXPECT_OK(hcommStreamBeginCapture(stream));
  calls();
  EXPECT_OK(hcommStreamEndCapture(stream, &graph));
  return graph;
}

hcommRebinding_t moving(const Values& from, Values& to) {
  return {from.data(), to.data(), from.size() * sizeof(int)};
}

class Graphs : public testing::TestWithParam<const char*> {};

TEST_P(Graphs, RunNothingWhenCapturedAndTakeOneDoorbellPerLaunch) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const Stream stream;
    Values values(32, 1);
    const hcommGraph_t graph = capture(stream, [&] {
      for (int& value : values) {
        EXPECT_OK(hcommAllReduce(&value, &value, 1, hcommInt, hcommSum, self.comm, stream));
      }
    });
    ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_THAT(values, testing::Each(1));

    ASSERT_OK(hcommGraphLaunch(graph, nullptr));
    const uint64_t doorbells = self.counter("doorbells");
    const uint64_t expanded = self.counter("tasks_expanded");
    for (int launch = 0; launch < 9; ++launch) ASSERT_OK(hcommGraphLaunch(graph, stream));
    ASSERT_OK(hcommGraphDestroy(graph));
    ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_THAT(values, testing::Each(1024));
    EXPECT_EQ(self.counter("doorbells") - doorbells, 9);
    EXPECT_EQ(self.lastEngine(), GetParam());
    if (self.lastEngine() != "AICPU_CacheDisable") {
      EXPECT_EQ(self.counter("tasks_expanded"), expanded);
    }
  });
}

TEST_P(Graphs, FollowTheirBuffersWhenReboundAndLeaveQueuedLaunchesAlone) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    constexpr size_t kHalf = 20000;
    const int peer = 1 - self.rank;
    const std::array<size_t, 2> counts{kHalf, kHalf}, offsets{0, kHalf};
    const Stream stream;
    Values in(2 * kHalf, 1 + self.rank), out(2 * kHalf), middle(2 * kHalf), swapped(2 * kHalf);
    const hcommGraph_t graph = capture(stream, [&] {
      EXPECT_OK(hcommMemcpyAsync(middle.data(), in.data(), kHalf * sizeof(int), stream));
      EXPECT_OK(
          hcommAllReduce(&in[kHalf], &middle[kHalf], kHalf, hcommInt, hcommSum, self.comm, stream));
      EXPECT_OK(hcommGroupStart());
      EXPECT_OK(hcommSend(middle.data(), middle.size(), hcommInt, peer, self.comm, stream));
      EXPECT_OK(hcommRecv(swapped.data(), swapped.size(), hcommInt, peer, self.comm, stream));
      EXPECT_OK(hcommGroupEnd());
      EXPECT_OK(hcommAlltoAllv(swapped.data(), counts.data(), offsets.data(), out.data(),
                               counts.data(), offsets.data(), hcommInt, self.comm, stream));
      const hcommExchange_t again{sizeof again, out.data(),    counts.data(),  offsets.data(),
                                  out.data(),   counts.data(), offsets.data(), hcommInt};
      EXPECT_OK(hcommBatchAlltoAllv(&again, 1, self.comm, stream));
    });
    ASSERT_OK(hcommGraphLaunch(graph, stream));

    Values otherIn(in.size(), 100 + self.rank), otherOut(out.size());
    const std::array rebindings{moving(in, otherIn), moving(out, otherOut), moving(middle, swapped),
                                moving(swapped, middle)};
    ASSERT_OK(hcommGraphRebind(graph, rebindings.data(), rebindings.size()));
    ASSERT_OK(hcommStreamSynchronize(stream));
    const uint64_t built = self.counter("kernels_translated") + self.counter("cache_misses");
    ASSERT_OK(hcommGraphLaunch(graph, stream));
    ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_EQ(self.counter("kernels_translated") + self.counter("cache_misses"), built);

    // The two AlltoAlls undo each other, which leaves the peer's input and then the sum.
    const auto expected = [&](int base) {
      Values values(kHalf, base + peer);
      values.resize(2 * kHalf, 2 * base + 1);
      return values;
    };
    EXPECT_TRUE(out == expected(1));
    EXPECT_TRUE(otherOut == expected(100));
    EXPECT_TRUE(middle == expected(100));
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, Graphs, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Rebinding, ThatWouldBreakACallIsRefusedAndChangesNothing) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const Stream stream;
    Values in(8, 5), out(9);
    const hcommGraph_t graph = capture(stream, [&] {
      EXPECT_OK(hcommAllReduce(in.data(), out.data(), 8, hcommInt, hcommSum, self.comm, stream));
    });
    const auto rebind = [&](hcommRebinding_t rebinding) {
      return hcommGraphRebind(graph, &rebinding, 1);
    };
    EXPECT_FAILS(rebind({in.data(), out.data(), 16}), hcommInvalidArgument, "only partly");
    EXPECT_FAILS(rebind({in.data(), &out[1], 32}), hcommInvalidArgument, "overlap");
    EXPECT_FAILS(rebind({in.data(), nullptr, 32}), hcommInvalidArgument, "NULL");
    ASSERT_OK(hcommGraphLaunch(graph, nullptr));
    EXPECT_EQ(out[7], 5);
    ASSERT_OK(hcommCommDestroy(std::exchange(self.comm, nullptr)));
    EXPECT_FAILS(hcommGraphLaunch(graph, stream), hcommInvalidArgument,
                 "communicator has been destroyed");
  });
}

TEST(Capturing, RefusesWhatAGraphCannotHold) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    const Stream stream;
    hcommEvent_t event = nullptr;
    hcommGraph_t none = nullptr;
    ASSERT_OK(hcommEventCreate(&event));
    EXPECT_FAILS(hcommStreamEndCapture(stream, &none), hcommInvalidUsage, "not capturing");
    const hcommGraph_t empty = capture(stream, [&] {
      EXPECT_FAILS(hcommStreamBeginCapture(stream), hcommInvalidUsage, "while it is capturing");
      EXPECT_FAILS(hcommStreamSynchronize(stream), hcommInvalidUsage, "while it is capturing");
      EXPECT_FAILS(hcommEventRecord(event, stream), hcommInvalidUsage, "while it is capturing");
    });
    EXPECT_OK(hcommGraphLaunch(empty, stream));
  });
}

}  // namespace
}  // namespace hcomm::test
