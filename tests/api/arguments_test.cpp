// A bad argument is refused at once, with its cause, and harms nothing.
#include "support/collective_case.h"

namespace hcomm::test {
namespace {

#define EXPECT_REFUSED(call, ...) EXPECT_FAILS(call, hcommInvalidArgument, __VA_ARGS__)

// Only rank 0 makes the bad calls, so one that reached the peer would upset the good one after it.
void withBadCalls(const std::function<void(hcommComm_t, float* data)>& badCalls) {
  runRanks({}, [&](Rank& self) {
    std::vector<float> data(64, 7);
    if (self.rank == 0) badCalls(self.comm, data.data());
    EXPECT_THAT(data, testing::Each(7));
    EXPECT_TRUE(passes(self, {.count = 100}));
  });
}

TEST(Arguments, BadBuffersAreRefused) {
  withBadCalls([](hcommComm_t comm, float* data) {
    EXPECT_REFUSED(hcommAllReduce(nullptr, data, 4, hcommFloat, hcommSum, comm, nullptr),
                   "hcommAllReduce", "send is NULL");
    EXPECT_REFUSED(hcommAllGather(data, nullptr, 4, hcommFloat, comm, nullptr), "recv is NULL",
                   "32 bytes");
    EXPECT_REFUSED(hcommBroadcast(nullptr, data, 4, hcommFloat, 0, comm, nullptr), "send is NULL");
    EXPECT_REFUSED(
        hcommAlltoAll(reinterpret_cast<char*>(data) + 1, data + 32, 4, hcommFloat, comm, nullptr),
        "not aligned for float32");
    EXPECT_REFUSED(hcommAllReduce(data, data + 1, 4, hcommFloat, hcommSum, comm, nullptr),
                   "overlap", "send must equal recv");
    EXPECT_REFUSED(hcommAllGather(data + 4, data, 4, hcommFloat, comm, nullptr),
                   "this rank's block of recv");
    EXPECT_REFUSED(hcommReduceScatter(data, data + 4, 4, hcommFloat, hcommSum, comm, nullptr),
                   "this rank's block of send");
    EXPECT_REFUSED(hcommAllReduce(data, data, SIZE_MAX / 2, hcommFloat, hcommSum, comm, nullptr),
                   "the count", "at most");
  });
}

TEST(Arguments, BadEnumsAndRootsAreRefused) {
  withBadCalls([](hcommComm_t comm, float* data) {
    EXPECT_REFUSED(hcommAlltoAll(data, data, 4, hcommNumTypes, comm, nullptr),
                   "12 is not a hcommDataType_t");
    EXPECT_REFUSED(hcommAlltoAll(data, data, 4, static_cast<hcommDataType_t>(-1), comm, nullptr),
                   "-1 is not");
    EXPECT_REFUSED(hcommAllReduce(data, data, 4, hcommFloat, hcommNumOps, comm, nullptr),
                   "5 is not a hcommRedOp_t");
    EXPECT_REFUSED(hcommAllReduce(data, data, 4, hcommFloat, hcommBitOr, comm, nullptr),
                   "bitor takes integers, not float32");
    EXPECT_REFUSED(hcommBcast(data, 4, hcommFloat, 2, comm, nullptr), "root is 2", "0 to 1");
    EXPECT_REFUSED(hcommGather(data, data, 4, hcommFloat, -1, comm, nullptr), "root is -1");
  });
}

TEST(Arguments, BadListsOfBlocksAreRefused) {
  withBadCalls([](hcommComm_t comm, float* data) {
    using Pair = std::array<size_t, 2>;
    const auto exchange = [&](Pair sent, Pair sentAt, float* recv, Pair got, Pair gotAt) {
      return hcommAlltoAllv(data, sent.data(), sentAt.data(), recv, got.data(), gotAt.data(),
                            hcommFloat, comm, nullptr);
    };
    EXPECT_REFUSED(
        hcommAlltoAllv(data, nullptr, nullptr, data, nullptr, nullptr, hcommFloat, comm, nullptr),
        "counts is NULL");
    EXPECT_REFUSED(exchange({4, 4}, {0, 4}, data + 32, {4, 4}, {0, 3}), "overlaps");
    EXPECT_REFUSED(exchange({4, 4}, {0, 4}, data, {4, 4}, {4, 0}), "overlaps");
    EXPECT_REFUSED(exchange({4, 4}, {0, 4}, data + 32, {3, 4}, {0, 4}),
                   "16 bytes to itself, but expects 12");
    EXPECT_REFUSED(exchange({4, 4}, {0, SIZE_MAX}, data + 32, {4, 4}, {0, 4}), "a displacement");
    EXPECT_REFUSED(exchange({4, 4}, {0, 4}, nullptr, {4, 4}, {0, 4}), "recv is NULL");
    const hcommExchange_t zeroed{};
    EXPECT_REFUSED(hcommBatchAlltoAllv(&zeroed, 1, comm, nullptr), "HCOMM_EXCHANGE_INITIALIZER");
  });
}

TEST(Arguments, AnOperatorServesOnlyItsTypeAndOnlyUntilDestroyed) {
  withBadCalls([](hcommComm_t comm, float* data) {
    hcommRedOp_t op{};
    ASSERT_OK(hcommRedOpCreatePreMulSum(&op, data, hcommFloat, hcommScalarHostImmediate, comm));
    EXPECT_GE(op, 1024);
    EXPECT_REFUSED(hcommAllReduce(data, data, 4, hcommInt, op, comm, nullptr),
                   "made for float32, not int32");
    ASSERT_OK(hcommRedOpDestroy(op, comm));
    EXPECT_REFUSED(hcommAllReduce(data, data, 4, hcommFloat, op, comm, nullptr),
                   "nor a live operator");
    EXPECT_REFUSED(hcommRedOpDestroy(hcommSum, comm), "not a PreMulSum");
  });
}

TEST(Arguments, StaleAndForeignHandlesAreRefused) {
  withBadCalls([](hcommComm_t comm, float* data) {
    hcommStream_t stream = nullptr;
    ASSERT_OK(hcommStreamCreate(&stream));
    EXPECT_REFUSED(hcommBarrier(reinterpret_cast<hcommComm_t>(stream), nullptr),
                   "the handle is not one");
    ASSERT_OK(hcommStreamDestroy(stream));
    EXPECT_REFUSED(hcommBarrier(comm, stream), "stream has been destroyed");
    EXPECT_REFUSED(hcommStreamSynchronize(stream), "stream has been destroyed");
    EXPECT_REFUSED(hcommBarrier(nullptr, nullptr), "communicator is NULL");
    EXPECT_REFUSED(hcommBarrier(reinterpret_cast<hcommComm_t>(data), nullptr),
                   "the handle is not one");

    hcommComm_t gone = nullptr;
    hcommComm_t successor = nullptr;
    ASSERT_OK(hcommCommInitRank(&gone, 1, newId(), 0));
    ASSERT_OK(hcommCommDestroy(gone));
    ASSERT_OK(hcommCommInitRank(&successor, 1, newId(), 0));
    EXPECT_REFUSED(hcommBarrier(gone, nullptr), "communicator has been destroyed");
    EXPECT_REFUSED(hcommCommDestroy(gone), "communicator has been destroyed");
    EXPECT_OK(hcommCommDestroy(successor));
  });
}

TEST(Arguments, BadQueriesAndMemoryAreRefused) {
  withBadCalls([](hcommComm_t comm, float* data) {
    uint64_t value = 0;
    hcommWindow_t window = nullptr;
    EXPECT_REFUSED(hcommCommGetCounter(comm, "bells", &value), "\"bells\"", "doorbells");
    EXPECT_REFUSED(hcommCommCount(comm, nullptr), "nranks is NULL");
    EXPECT_REFUSED(hcommMemFree(data), "hcommMemAlloc");
    EXPECT_REFUSED(hcommCommWindowRegister(comm, data, 4, &window, 8), "flags is 8");
    EXPECT_REFUSED(hcommCommWindowRegister(comm, data, 4, nullptr, 0), "window is NULL");
    EXPECT_REFUSED(hcommCommWindowRegister(comm, data, SIZE_MAX, &window, 0), "overflow");
  });
}

TEST(Arguments, BadInitialisationsAreRefused) {
  hcommComm_t comm = nullptr;
  EXPECT_REFUSED(hcommCommInitRank(&comm, 385, newId(), 0), "nranks is 385", "384");
  EXPECT_REFUSED(hcommCommInitRank(&comm, 0, newId(), 0), "nranks is 0");
  EXPECT_REFUSED(hcommCommInitRank(&comm, 2, newId(), 2), "rank is 2");
  EXPECT_REFUSED(hcommCommInitRank(&comm, 2, hcommUniqueId{}, 0), "hcommGetUniqueId");
  EXPECT_REFUSED(hcommCommInitRank(nullptr, 2, newId(), 0), "comm is NULL");
}

}  // namespace
}  // namespace hcomm::test
