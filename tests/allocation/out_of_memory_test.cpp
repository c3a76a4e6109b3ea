// Memory runs out at each allocation of a call in turn. No rank may be left waiting.
#include "allocation/allocator.h"
#include "faults/fault_test.h"

namespace hcomm::test {
namespace {

// Every rank calls it. It sums `values`, or fails.
using Operation = std::function<hcommResult_t(const Rank&, std::span<int> values, hcommStream_t)>;

hcommResult_t allReduce(const Rank& self, std::span<int> values, hcommStream_t stream) {
  return hcommAllReduce(values.data(), values.data(), values.size(), hcommInt, hcommSum, self.comm,
                        stream);
}

// The call must give the right result, or else fail on both ranks without a timeout. Returns
// whether rank 0 had an allocation refused.
bool survives(const Rank& self, const Operation& operation, uint64_t first, uint64_t count) {
  std::vector<int> values(3000, 1);
  hcommStream_t stream = nullptr;
  EXPECT_OK(hcommStreamCreate(&stream));
  hcommResult_t result = hcommSuccess;
  const bool refused = refuseAllocations(first, self.rank == 0 ? count : 0,
                                         [&] { result = operation(self, values, stream); });
  const hcommResult_t finished = hcommStreamDestroy(stream);
  if (result == hcommSuccess) result = finished;
  if (result == hcommSuccess) {
    EXPECT_EQ(std::ranges::count(values, 2), values.size());
    result = hcommBarrier(self.comm, nullptr);
  }
  if (result != hcommSuccess) {
    EXPECT_FAILS(result, self.rank == 0 ? hcommSystemError : hcommRemoteError, "out of memory");
  }
  return refused;
}

void refuseEachAllocationOf(const char* engine, const Operation& operation) {
  setenv("HCOMM_DEBUG", "NONE", 1);
  runRanks({.engine = engine, .timeout = 10}, [&](Rank& world) {
    for (const uint64_t count : {uint64_t{1}, UINT64_MAX}) {
      uint64_t first = 0;
      for (int goesOn = 1; goesOn != 0; ++first) {
        SCOPED_TRACE(testing::Message() << count << " refused from allocation " << first);
        Rank self = world;
        ASSERT_OK(hcommCommSplit(world.comm, 0, 0, &self.comm, nullptr));
        goesOn = survives(self, operation, first, count) ? 1 : 0;
        ASSERT_FALSE(testing::Test::HasFailure());
        // Rank 0 keeps the communicator until rank 1 has had its answer.
        ASSERT_OK(hcommBcast(&goesOn, 1, hcommInt, 0, world.comm, nullptr));
        ASSERT_OK(hcommCommDestroy(self.comm));
      }
      EXPECT_GT(first, 2);
    }
  });
}

class OutOfMemory : public testing::TestWithParam<const char*> {};

TEST_P(OutOfMemory, InABlockingCall) {
  refuseEachAllocationOf(GetParam(), [](const Rank& self, std::span<int> values, hcommStream_t) {
    return allReduce(self, values, nullptr);
  });
}

TEST_P(OutOfMemory, InAQueuedCall) { refuseEachAllocationOf(GetParam(), allReduce); }

INSTANTIATE_TEST_SUITE_P(Quick, OutOfMemory, testing::Values("HOST", "AICPU_TS", "CCU_MS"),
                         kNamedByEngine);

TEST(OutOfMemoryInAGroup, OfACollectiveASendAndAReceive) {
  refuseEachAllocationOf(
      nullptr, [](const Rank& self, std::span<int> values, hcommStream_t stream) {
        static int received = 0;
        withoutRefusals([&] {
          ASSERT_OK(hcommGroupStart());
          ASSERT_OK(allReduce(self, values, stream));
          ASSERT_OK(hcommSend(&self.rank, 1, hcommInt, 1 - self.rank, self.comm, stream));
          ASSERT_OK(hcommRecv(&received, 1, hcommInt, 1 - self.rank, self.comm, stream));
        });
        return hcommGroupEnd();
      });
}

TEST(OutOfMemoryInAGraph, WhenItIsLaunched) {
  refuseEachAllocationOf(nullptr,
                         [](const Rank& self, std::span<int> values, hcommStream_t stream) {
                           hcommGraph_t graph = nullptr;
                           withoutRefusals([&] {
                             ASSERT_OK(hcommStreamBeginCapture(stream));
                             ASSERT_OK(allReduce(self, values.first(1), stream));
                             ASSERT_OK(hcommBarrier(self.comm, stream));
                             ASSERT_OK(allReduce(self, values.subspan(1), stream));
                             ASSERT_OK(hcommStreamEndCapture(stream, &graph));
                           });
                           const hcommResult_t result = hcommGraphLaunch(graph, stream);
                           withoutRefusals([&] { ASSERT_OK(hcommGraphDestroy(graph)); });
                           return result;
                         });
}

}  // namespace
}  // namespace hcomm::test
