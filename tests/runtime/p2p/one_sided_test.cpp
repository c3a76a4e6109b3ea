// Copies, pointers into peers' windows, and put with signal.
#include <algorithm>

#include "support/collective_case.h"

namespace hcomm::test {
namespace {

struct IntWindow {
  IntWindow(const Rank& self, size_t count) {
    void* memory = nullptr;
    EXPECT_OK(hcommMemAlloc(&memory, count * sizeof(int)));
    EXPECT_OK(hcommCommWindowRegister(self.comm, memory, count * sizeof(int), &handle,
                                      HCOMM_WIN_COLL_SYMMETRIC));
    own = {static_cast<int*>(memory), count};
  }

  hcommWindow_t handle = nullptr;
  std::span<int> own;
};

hcommResult_t waitFor(const Rank& self, int count, int peer, int index,
                      hcommStream_t stream = nullptr) {
  hcommWaitSignalDesc_t wait{count, peer, index, 0};
  return hcommWaitSignal(1, &wait, self.comm, stream);
}

class OneSided : public testing::TestWithParam<const char*> {};

TEST_P(OneSided, PutsAreVisibleOnceTheirSignalsHaveCome) {
  runRanks({.ranks = 3, .engine = GetParam()}, [](Rank& self) {
    constexpr size_t kMost = 1200000;
    const IntWindow window(self, 3 * kMost);
    const Stream stream;
    int round = 0;
    for (const size_t count : {size_t{0}, size_t{1}, size_t{5000}, kMost}) {
      const std::vector<int> values(count, ++round * 10 + self.rank);
      std::vector<hcommWaitSignalDesc_t> waits;
      for (int peer = 0; peer < self.ranks; ++peer) {
        ASSERT_OK(hcommPutSignal(values.data(), count, hcommInt, peer, window.handle,
                                 self.rank * kMost * sizeof(int), round, 0, 0, self.comm, stream));
        waits.push_back({1, peer, round, 0});
      }
      ASSERT_OK(hcommWaitSignal(self.ranks, waits.data(), self.comm, stream));
      ASSERT_OK(hcommStreamSynchronize(stream));
      EXPECT_EQ(self.lastEngine(), GetParam());
      for (int peer = 0; peer < self.ranks; ++peer) {
        EXPECT_EQ(std::ranges::count(window.own.subspan(peer * kMost, kMost), round * 10 + peer),
                  count);
      }
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, OneSided, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Signals, AreCountedForEachIndexAndConsumedByAWait) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const Stream stream;
    for (const int index : {0, 0, 0, 7}) ASSERT_OK(hcommSignal(0, index, 0, 0, self.comm, nullptr));
    ASSERT_OK(waitFor(self, 2, 0, 0));
    ASSERT_OK(waitFor(self, 2, 0, 0, stream));
    EXPECT_EQ(hcommStreamQuery(stream), hcommInProgress);
    ASSERT_OK(hcommSignal(0, 0, 0, 0, self.comm, nullptr));
    EXPECT_OK(hcommStreamSynchronize(stream));
    EXPECT_OK(waitFor(self, 1, 0, 7));
  });
}

TEST(PeerPointers, AreAConstantStrideApartAndReachedByCopies) {
  runRanks({.ranks = 3}, [](Rank& self) {
    const IntWindow window(self, 100);
    std::array<int*, 3> parts{};
    for (int peer = 0; peer < 3; ++peer) {
      ASSERT_OK(hcommGetPeerDevicePointer(window.handle, 40, peer,
                                          reinterpret_cast<void**>(&parts[peer])));
    }
    EXPECT_EQ(parts[2] - parts[1], parts[1] - parts[0]);
    const Stream stream;
    ASSERT_OK(hcommMemcpyAsync(parts[(self.rank + 1) % 3], &self.rank, sizeof(int), stream));
    ASSERT_OK(hcommBarrier(self.comm, stream));
    ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_EQ(window.own[10], (self.rank + 2) % 3);
  });
}

TEST(Copies, OfAnySizeAreExactAndMayNotOverlap) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    for (const size_t bytes : {0, 1, 100001, (80 << 20) + 3}) {
      std::vector<char> from(bytes + 1, 'a'), to(bytes + 2, 'b');
      ASSERT_OK(hcommMemcpyAsync(&to[1], from.data(), bytes, nullptr));
      EXPECT_EQ(std::count(to.begin() + 1, to.end() - 1, 'a'), bytes);
      EXPECT_TRUE(to.front() == 'b' && to.back() == 'b');
    }
    std::array<char, 8> text{};
    EXPECT_FAILS(hcommMemcpyAsync(&text[1], text.data(), 4, nullptr), hcommInvalidArgument,
                 "overlap");
  });
}

TEST(Puts, OutsideASharedWindowAreRefused) {
  runRanks({}, [](Rank& self) {
    const IntWindow window(self, 10 + self.rank);
    std::array<int, 11> values{};
    hcommWindow_t inert = nullptr;
    ASSERT_OK(hcommCommWindowRegister(self.comm, values.data(), sizeof values, &inert, 0));
    const auto put = [&](hcommWindow_t target, size_t offset, int index) {
      return hcommPutSignal(values.data(), 11, hcommInt, 0, target, offset, index, 0, 0, self.comm,
                            nullptr);
    };
    EXPECT_FAILS(put(window.handle, 0, 0), hcommInvalidArgument, "44 bytes at offset 0",
                 "rank 0's 40 bytes");
    EXPECT_FAILS(put(window.handle, SIZE_MAX, 0), hcommInvalidArgument, "do not fit");
    EXPECT_FAILS(put(window.handle, 0, HCOMM_SIGNALS), hcommInvalidArgument, "sigIdx is 8");
    EXPECT_FAILS(put(inert, 0, 0), hcommInvalidArgument, "hcommMemAlloc");
    ASSERT_OK(hcommCommWindowDeregister(self.comm, window.handle));
    EXPECT_FAILS(put(window.handle, 0, 0), hcommInvalidArgument, "window has been destroyed");
  });
}

TEST(Windows, OnceDeregisteredByOneRankAreNoLongerUsedDirectly) {
  runRanks({.algorithm = "DIRECT"}, [](Rank& self) {
    const IntWindow window(self, 1 << 20);
    const CollectiveCase testCase{
        .count = 100000, .inPlace = true, .outputArena = std::as_writable_bytes(window.own)};
    EXPECT_TRUE(passes(self, testCase));
    EXPECT_EQ(self.lastAlgorithm(), "DIRECT");
    if (self.rank == 1) ASSERT_OK(hcommCommWindowDeregister(self.comm, window.handle));
    EXPECT_TRUE(passes(self, testCase));
    EXPECT_EQ(self.lastAlgorithm(), "TWO_SHOT");

    std::ranges::fill(window.own, self.rank);
    ASSERT_OK(
        self.rank == 0
            ? hcommSend(window.own.data(), window.own.size(), hcommInt, 1, self.comm, nullptr)
            : hcommRecv(window.own.data(), window.own.size(), hcommInt, 0, self.comm, nullptr));
    EXPECT_EQ(std::ranges::count(window.own, 0), window.own.size());
  });
}

}  // namespace
}  // namespace hcomm::test
