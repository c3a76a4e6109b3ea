// Fragments that are copied out while they are still being staged, or refilled as they are read.
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "support/internals.h"
#include "support/pretend_machine.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

using namespace std::chrono_literals;
using Payload = std::vector<std::byte>;

class Fragments : public testing::TestWithParam<const char*> {
  PretendMachine ownCores_{"BLOCKED"};
};
INSTANTIATE_TEST_SUITE_P(, Fragments, testing::ValuesIn(kEngines), kNamedByEngine);

Payload payloadOf(size_t bytes, uint32_t seed) {
  std::mt19937 random(seed);
  Payload payload(bytes);
  std::ranges::generate(payload, [&] { return static_cast<std::byte>(random()); });
  return payload;
}

hcommResult_t sendPayload(const Rank& self, std::span<const std::byte> payload, int peer,
                          int tag = 0, hcommStream_t stream = nullptr) {
  return hcommSendTagged(payload.data(), payload.size(), hcommUint8, peer, tag, self.comm, stream);
}

hcommResult_t receivePayload(const Rank& self, Payload& payload, int peer, int tag = 0,
                             hcommStream_t stream = nullptr) {
  return hcommRecvTagged(payload.data(), payload.size(), hcommUint8, peer, tag, nullptr, self.comm,
                         stream);
}

// A copy of the payload, whose reader freezes at the page that starts at `offset`.
std::span<std::byte> trapped(const Payload& payload, size_t offset, WriteTrap& trap) {
  const size_t page = sysconf(_SC_PAGESIZE);
  void* pages = mmap(nullptr, payload.size() + 2 * page, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span copy(static_cast<std::byte*>(pages) + -offset % page, payload.size());
  std::ranges::copy(payload, copy.begin());
  trap.setOnLoadsFrom({&copy[offset], page});
  return copy;
}

struct Stall {
  size_t bytes, offset;
};
// In an eager message, in an RTS's fragment, and in a later one.
constexpr std::array kStalls{Stall{32 * kKiB, 28 * kKiB}, Stall{96 * kKiB + 5, 40 * kKiB},
                             Stall{400 * kKiB, 40 * kKiB}, Stall{400 * kKiB, 380 * kKiB}};

TEST_P(Fragments, AreCollectedAsFarAsTheyAreStagedWhileTheSenderStalls) {
  for (const Stall stall : kStalls) {
    for (const bool onStream : {false, true}) {
      WriteTrap trap;
      runRanks({.engine = GetParam(), .algorithm = "ONE_SHOT"}, [&](Rank& self) {
        const Payload sent = payloadOf(stall.bytes, 1);
        if (self.rank == 0) {
          ASSERT_OK(sendPayload(self, trapped(sent, stall.offset, trap), 1));
          return;
        }
        const uint64_t before = self.counter("bytes_written");
        const std::jthread resumer([&] {
          trap.awaitFrozen();
          while (self.counter("bytes_written") == before) std::this_thread::yield();
          std::this_thread::sleep_for(5ms);  // Long enough for the receiver to fall asleep.
          trap.resume();
        });
        const Stream stream;
        Payload received(stall.bytes);
        ASSERT_OK(receivePayload(self, received, 0, 0, onStream ? hcommStream_t{stream} : nullptr));
        ASSERT_OK(hcommStreamSynchronize(stream));
        EXPECT_TRUE(received == sent) << stall.bytes;
      });
    }
  }
}

TEST_P(Fragments, WaitUntilTheyAreWholeIfNoReceiveNamesTheirSender) {
  for (const bool unexpected : {false, true}) {
    WriteTrap trap;
    runRanks({.engine = GetParam()}, [&](Rank& self) {
      const Payload sent = payloadOf(kStalls[0].bytes, 1);
      Payload later(4);
      if (self.rank == 0) {
        ASSERT_OK(sendPayload(self, trapped(sent, kStalls[0].offset, trap), 1));
        if (unexpected) ASSERT_OK(sendPayload(self, later, 1, 1));
        return;
      }
      const uint64_t before = self.counter("bytes_written");
      const std::jthread resumer([&] {
        trap.awaitFrozen();
        std::this_thread::sleep_for(20ms);
        EXPECT_EQ(self.counter("bytes_written"), before);
        trap.resume();
      });
      if (unexpected) ASSERT_OK(receivePayload(self, later, 0, 1));
      Payload received(sent.size());
      ASSERT_OK(receivePayload(self, received, unexpected ? 0 : HCOMM_ANY_SOURCE));
      EXPECT_TRUE(received == sent);
    });
  }
}

TEST(FragmentOfADeadSender, FailsAReceiveFromItButNotOneFromAnyLiveSource) {
  const PretendMachine ownCores("BLOCKED");
  for (const int source : {1, HCOMM_ANY_LIVE_SOURCE}) {
    WriteTrap trap;
    const Latch finished;
    runRanks({.ranks = 3, .killed = {1}}, [&](Rank& self) {
      const Payload sent = payloadOf(kStalls[0].bytes, self.rank);
      if (self.rank == 1) {
        const std::jthread killer([&] {
          trap.awaitFrozen();
          raise(SIGKILL);
        });
        sendPayload(self, trapped(sent, kStalls[0].offset, trap), 0);
      }
      trap.awaitFrozen();
      if (self.rank == 2) {
        std::this_thread::sleep_for(50ms);  // So that the dead rank's header is seen first.
        if (source != 1) EXPECT_OK(sendPayload(self, sent, 0));
        return finished.awaitArrivals(1);
      }
      Payload received(sent.size());
      if (source == 1) {
        EXPECT_FAILS(receivePayload(self, received, source), hcommRemoteError, "rank 1");
      } else {
        EXPECT_OK(receivePayload(self, received, source));
        EXPECT_TRUE(received == payloadOf(sent.size(), 2));
      }
      finished.arrive();
    });
  }
}

// Fragments are refilled only while the two lengths agree, and for one send at a time.
TEST_P(Fragments, OfExchangesArriveWholeWhateverTheirLengthsAndStreams) {
  runRanks(
      {.engine = GetParam(), .algorithm = "ONE_SHOT", .stagingBytes = 256 * kKiB}, [](Rank& self) {
        const int peer = 1 - self.rank;
        const std::array<Stream, 2> streams;
        std::mt19937 random(1);
        for (uint32_t round = 0; round < 40; ++round) {
          std::array<Payload, 2> sent, expected, received;
          const bool queued = random() % 2 == 0;
          ASSERT_OK(hcommGroupStart());
          for (const int tag : {0, 1}) {
            const size_t first = 1 + random() % (200 * kKiB);
            const std::array bytes{first, random() % 2 == 0 ? first : 1 + random() % (200 * kKiB)};
            sent[tag] = payloadOf(bytes[self.rank], 4 * round + 2 * tag + self.rank);
            expected[tag] = payloadOf(bytes[peer], 4 * round + 2 * tag + peer);
            received[tag].resize(bytes[peer]);
            const auto streamOf = [&](int index) {
              return queued ? hcommStream_t{streams[index]} : nullptr;
            };
            ASSERT_OK(sendPayload(self, sent[tag], peer, tag, streamOf(0)));
            ASSERT_OK(receivePayload(self, received[tag], peer, tag, streamOf(1)));
          }
          ASSERT_OK(hcommGroupEnd());
          for (const Stream& stream : streams) ASSERT_OK(hcommStreamSynchronize(stream));
          ASSERT_TRUE(received == expected) << round;
        }
      });
}

// Without refills, each fragment would ring the doorbell once at each end.
TEST_P(Fragments, OfALongExchangeAreRefilledAsTheyAreRead) {
  runRanks(
      {.engine = GetParam(), .algorithm = "ONE_SHOT", .stagingBytes = 256 * kKiB}, [](Rank& self) {
        constexpr uint64_t kFragments = 256;
        const size_t bytes = kFragments * internals(self).devComm().segment->layout().cellBytes();
        const Payload sent = payloadOf(bytes, self.rank);
        Payload received(bytes);
        const uint64_t before = self.counter("doorbells");
        ASSERT_OK(hcommGroupStart());
        ASSERT_OK(sendPayload(self, sent, 1 - self.rank));
        ASSERT_OK(receivePayload(self, received, 1 - self.rank));
        ASSERT_OK(hcommGroupEnd());
        EXPECT_TRUE(received == payloadOf(bytes, 1 - self.rank));
        if (self.lastEngine() != "HOST")
          EXPECT_LT(self.counter("doorbells") - before, 2 * kFragments);
      });
}

}  // namespace
}  // namespace hcomm::test
