// A peer that freezes while it writes into a window, and resumes after the owner has given up.
#include "faults/fault_test.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

class PeerWrites : public testing::TestWithParam<const char*> {};

// An input, and after it an output.
class WindowOfTwo {
 public:
  static constexpr size_t kCount = 16384;
  static constexpr size_t kBytes = kCount * sizeof(int);

  WindowOfTwo() {
    EXPECT_OK(hcommMemAlloc(&memory_, 2 * kBytes));
    std::ranges::fill(input(), 1);
  }

  void registerWith(hcommComm_t comm) {
    EXPECT_OK(hcommCommWindowRegister(comm, memory_, 2 * kBytes, &window_, 0));
  }
  hcommResult_t sum(hcommComm_t comm) const {
    return hcommAllReduce(input().data(), output().data(), kCount, hcommInt, hcommSum, comm,
                          nullptr);
  }

  hcommWindow_t handle() const { return window_; }
  std::span<int> input() const { return {static_cast<int*>(memory_), kCount}; }
  std::span<int> output() const { return {input().data() + kCount, kCount}; }
  std::span<std::byte> outputOf(int peer) const {
    void* start = nullptr;
    EXPECT_OK(hcommGetPeerDevicePointer(window_, kBytes, peer, &start));
    return {static_cast<std::byte*>(start), kBytes};
  }

 private:
  void* memory_ = nullptr;
  hcommWindow_t window_ = nullptr;
};

// Rank 1 freezes in an AllReduce, and so rank 0 times out.
void timeOutOnFrozenWriter(const Rank& self, const WindowOfTwo& window, WriteTrap& trap) {
  if (self.rank == 1) {
    trap.setOnPages(window.outputOf(0));
    EXPECT_EQ(window.sum(self.comm), hcommTimeout);
    return trap.noteWriterDone();
  }
  const std::jthread impatient([&] {
    trap.awaitFrozen();
    EXPECT_OK(hcommCommSetTimeout(self.comm, 0.01));
  });
  EXPECT_FAILS(window.sum(self.comm), hcommTimeout, "for rank 1");
  EXPECT_THAT(window.input(), testing::Each(1));
  trap.expectNoLateWrite(std::as_writable_bytes(window.output()));
}

TEST_P(PeerWrites, NeverReachTheOutputOfACallThatHasReturned) {
  WriteTrap trap;
  runRanks({.engine = GetParam(), .algorithm = "DIRECT"}, [&](Rank& self) {
    WindowOfTwo window;
    window.registerWith(self.comm);
    timeOutOnFrozenWriter(self, window, trap);
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, PeerWrites, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(DetachedMemory, FailsOtherCommunicatorsThatSharedItAndCanBeRegisteredAgain) {
  WriteTrap trap;
  runRanks({.algorithm = "DIRECT"}, [&](Rank& self) {
    Rank sharer = self, later = self;
    ASSERT_OK(hcommCommSplit(self.comm, 0, 0, &sharer.comm, nullptr));
    ASSERT_OK(hcommCommSplit(self.comm, 0, 0, &later.comm, nullptr));
    WindowOfTwo window;
    window.registerWith(sharer.comm);
    window.registerWith(self.comm);
    timeOutOnFrozenWriter(self, window, trap);

    EXPECT_FAILS(window.sum(sharer.comm), self.rank == 0 ? hcommSystemError : hcommRemoteError,
                 "no longer shared");
    window.registerWith(later.comm);
    ASSERT_OK(window.sum(later.comm));
    EXPECT_EQ(later.lastAlgorithm(), "DIRECT");
    EXPECT_THAT(window.output(), testing::Each(2));
    for (const Rank& other : {sharer, later}) EXPECT_OK(hcommCommDestroy(other.comm));
  });
}

// Rank 1 freezes in a put, and rank 0 then does `giveUp`.
void expectNoLatePutAfter(const std::function<void(Rank&, const WindowOfTwo&)>& giveUp) {
  WriteTrap trap;
  runRanks({}, [&](Rank& self) {
    WindowOfTwo window;
    window.registerWith(self.comm);
    if (self.rank == 1) {
      trap.setOnPages(window.outputOf(0));
      for (int put = 0; put < 2; ++put) {  // The second begins after the owner has given up.
        hcommPutSignal(window.input().data(), WindowOfTwo::kCount, hcommInt, 0, window.handle(),
                       WindowOfTwo::kBytes, 0, 0, 0, self.comm, nullptr);
      }
      return trap.noteWriterDone();
    }
    trap.awaitFrozen();
    giveUp(self, window);
    trap.expectNoLateWrite(std::as_writable_bytes(window.output()));
  });
}

TEST(Puts, NeverReachAWindowOnceTheWaitForThemHasFailed) {
  expectNoLatePutAfter([](Rank& self, const WindowOfTwo& /*window*/) {
    const hcommWaitSignalDesc_t wait{1, 1, 0, 0};
    ASSERT_OK(hcommCommSetTimeout(self.comm, 0.01));
    EXPECT_EQ(hcommWaitSignal(1, &wait, self.comm, nullptr), hcommTimeout);
  });
}

TEST(Puts, NeverReachAWindowOnceItsOwnerHasAborted) {
  expectNoLatePutAfter([](Rank& self, const WindowOfTwo& /*window*/) {
    EXPECT_OK(hcommCommAbort(std::exchange(self.comm, nullptr)));
  });
}

TEST(Puts, NeverReachADeregisteredWindowOnceItsOwnerHasLeft) {
  expectNoLatePutAfter([](Rank& self, const WindowOfTwo& window) {
    EXPECT_OK(hcommCommWindowDeregister(self.comm, window.handle()));
    EXPECT_OK(hcommCommDestroy(std::exchange(self.comm, nullptr)));
  });
}

}  // namespace
}  // namespace hcomm::test
