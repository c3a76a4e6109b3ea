// Initialisations that go wrong, and connections from processes outside the job.
#include <sys/socket.h>
#include <sys/un.h>

#include "faults/fault_test.h"
#include "support/sandbox.h"
#include "transport/bootstrap/hello.h"
#include "transport/file_descriptor.h"
#include "transport/shm/layout.h"

namespace hcomm::test {
namespace {

using transport::BootstrapId;
using transport::FileDescriptor;
using transport::Hello;

// Connects to the test's own job, once that is listening.
FileDescriptor connectAndSend(const hcommUniqueId& id, std::span<const std::byte> says) {
  const std::string name = BootstrapId::fromId(id).socketName();
  sockaddr_un address{AF_UNIX};
  name.copy(address.sun_path, name.size());
  FileDescriptor connection(socket(AF_UNIX, SOCK_STREAM, 0));
  const Stopwatch watch;
  while (connect(connection.get(), reinterpret_cast<sockaddr*>(&address),
                 offsetof(sockaddr_un, sun_path) + name.size()) != 0 &&
         watch.elapsed() < 60s) {
    std::this_thread::sleep_for(1ms);
  }
  send(connection.get(), says.data(), says.size(), MSG_NOSIGNAL);
  return connection;
}

FileDescriptor connectAndSend(const hcommUniqueId& id, const Hello& hello) {
  return connectAndSend(id, std::as_bytes(std::span(&hello, 1)));
}

Hello helloOf(const hcommUniqueId& id, int rank, int ranks) {
  return {BootstrapId::fromId(id).secret, transport::kProtocolVersion, rank, ranks};
}

// Everything that the other end sends before it closes the connection.
std::string readAll(const FileDescriptor& connection) {
  std::string heard;
  for (char letter = 0; read(connection.get(), &letter, 1) == 1;) heard += letter;
  return heard;
}

TEST(Initialisation, NamesTheRanksThatNeverJoinToAllThatDid) {
  const hcommUniqueId id = newId();
  runProcesses({}, [&](int process) {
    Rank self{2 * process + 1, 4, nullptr};
    EXPECT_FAILS(join(self, id, {.timeout = 1}), hcommTimeout, "rank 0, 2 of 4 to join");
  });
}

TEST(Initialisation, NamesARankThatDiesWhileOthersAreStillToCome) {
  const hcommUniqueId id = newId();
  runProcesses({.killed = {1}}, [&](int rank) {
    Rank self{rank, 3, nullptr};
    if (rank == 1) {
      const FileDescriptor connection = connectAndSend(id, helloOf(id, 1, 3));
      char welcome = 0;
      ASSERT_EQ(read(connection.get(), &welcome, 1), 1);
      raise(SIGKILL);
    }
    EXPECT_FAILS(join(self, id), hcommRemoteError, "rank 1 died");
  });
}

TEST(Initialisation, NamesTheFirstToArriveIfItDies) {
  const hcommUniqueId id = newId();
  runProcesses({.killed = {0}}, [&](int rank) {
    Rank self{rank, 3, nullptr};
    if (rank == 1) connectAndSend(id, std::span<const std::byte>());  // So that rank 0 is the root.
    if (rank == 0) std::thread([] { std::this_thread::sleep_for(1s), raise(SIGKILL); }).detach();
    EXPECT_FAILS(join(self, id), hcommRemoteError, "rank 0 died");
  });
}

TEST(Initialisation, OfAShrinkNamesAMemberThatAbortsTheParent) {
  const Latch ended;
  runRanks({.ranks = 4}, [&](Rank& self) {
    static const int excluded = 3;
    if (self.rank >= 2) return ended.awaitArrivals(2);
    const std::jthread aborter([rank = self.rank, comm = self.comm] {
      std::this_thread::sleep_for(500ms);
      if (rank == 0) EXPECT_OK(hcommCommAbort(comm));
    });
    hcommComm_t child = nullptr;
    EXPECT_FAILS(hcommCommShrink(self.comm, &excluded, 1, &child, nullptr, HCOMM_SHRINK_DEFAULT),
                 self.rank == 0 ? hcommInvalidUsage : hcommRemoteError,
                 self.rank == 0 ? "was aborted" : "rank 0 of the parent communicator aborted");
    if (self.rank == 0) self.comm = nullptr;
    ended.arrive();
  });
}

TEST(Initialisation, OfAShrinkNamesTheDeadRankAndNotOneThatGaveUpAndExited) {
  const Latch gaveUp;
  runRanks({.ranks = 4, .killed = {2}}, [&](Rank& self) {
    static const int excluded = 3;
    if (self.rank == 2) raise(SIGKILL);
    if (self.rank == 3) return;
    if (self.rank == 1) gaveUp.awaitArrivals(1), std::this_thread::sleep_for(50ms);
    hcommComm_t child = nullptr;
    EXPECT_FAILS(hcommCommShrink(self.comm, &excluded, 1, &child, nullptr, HCOMM_SHRINK_DEFAULT),
                 hcommRemoteError, "rank 2 died");
    gaveUp.arrive();
    std::fflush(nullptr);
    _exit(HasFailure() ? 1 : 0);
  });
}

TEST(Initialisation, TellsAllWhenTwoClaimOneRank) {
  const hcommUniqueId id = newId();
  runProcesses({.ranks = 3}, [&](int process) {
    Rank self{process % 2, 3, nullptr};
    EXPECT_FAILS(join(self, id), hcommInvalidUsage, "two processes joined as rank 0");
  });
}

TEST(Initialisation, TellsAllWhenRankCountsOrSettingsDiffer) {
  const std::array ids{newId(), newId(), newId()};
  runProcesses({}, [&](int rank) {
    Rank counted{rank, 2 + rank, nullptr};
    EXPECT_FAILS(join(counted, ids[0]), hcommInvalidUsage, "rank 0 expects 2", "rank 1 expects 3");
    Rank self{rank, 2, nullptr};
    EXPECT_FAILS(join(self, ids[1], {.stagingBytes = size_t{8192} << rank}), hcommInvalidUsage,
                 "HCOMM_BUFFSIZE", "8192 on rank 0 and 16384 on rank 1");
    EXPECT_FAILS(join(self, ids[2], {.algorithm = rank == 0 ? "AUTO" : "DIRECT"}),
                 hcommInvalidUsage, "HCOMM_ALGO");
  });
}

TEST(Initialisation, ShowsBothProtocolVersionsToBothSides) {
  const hcommUniqueId id = newId();
  const std::string both = "rank 0 has protocol version " +
                           std::to_string(transport::kProtocolVersion) + " and rank 1 has 999";
  runProcesses({}, [&](int rank) {
    Rank self{rank, 2, nullptr};
    Hello later = helloOf(id, 1, 2);
    later.version = 999;
    if (rank == 1) {
      EXPECT_THAT(readAll(connectAndSend(id, later)), testing::HasSubstr(both));
    } else {
      EXPECT_FAILS(join(self, id), hcommInvalidUsage, both);
    }
  });
}

TEST(Strangers, WithGarbageSilenceAWrongSecretOrAnotherUserGetNothingAndStopNothing) {
  const hcommUniqueId id = newId();
  const Latch connected;
  runProcesses({.ranks = 3}, [&](int rank) {
    if (rank == 2) {
      std::vector<FileDescriptor> connections;
      connections.reserve(104);
      for (int silent = 0; silent < 100; ++silent) {
        connections.push_back(connectAndSend(id, std::span<const std::byte>()));
      }
      connections.push_back(connectAndSend(id, std::vector<std::byte>(5000, std::byte{0xff})));
      connections.push_back(connectAndSend(id, std::vector<std::byte>(3)));
      Hello guess = helloOf(id, 1, 2);
      guess.secret[1] ^= 1;
      connections.push_back(connectAndSend(id, guess));
      if (geteuid() == 0) {
        becomeNobody();
        connections.push_back(connectAndSend(id, helloOf(id, 1, 2)));
      }
      connected.arrive();
      for (const FileDescriptor& connection : connections) EXPECT_EQ(readAll(connection), "");
      return;
    }
    if (rank == 1) connected.awaitArrivals(1);
    Rank self{rank, 2, nullptr};
    ASSERT_OK(join(self, id));
    EXPECT_TRUE(passes(self, {.count = 100}));
  });
}

void allReduceAmong(int ranks, std::chrono::seconds limit) {
  const Stopwatch watch;
  runRanks({.ranks = ranks, .timeout = 300}, [](Rank& self) {
    std::vector<int> values(10000, self.rank);
    ASSERT_OK(hcommAllReduce(values.data(), values.data(), values.size(), hcommInt, hcommSum,
                             self.comm, nullptr));
    EXPECT_EQ(std::ranges::count(values, self.ranks * (self.ranks - 1) / 2), values.size());
  });
  EXPECT_LT(watch.elapsed(), limit);
  std::printf("%d ranks took %.2f s\n", ranks, watch.elapsed().count());
}

TEST(LongManyRanks, SixtyFourInitialiseAndFinishAnAllReduceInUnderFiveSeconds) {
  allReduceAmong(64, 5s);
}

TEST(LongManyRanks, TheMostThatACommunicatorCanHaveFinishAnAllReduce) {
  allReduceAmong(HCOMM_MAX_RANKS, 300s);
}

TEST(LongManyRanks, TheMostThatACommunicatorCanHaveFitTheirKernelsOnADie) {
  runRanks({.ranks = HCOMM_MAX_RANKS, .engine = "CCU_MS", .timeout = 300}, [](Rank& self) {
    EXPECT_TRUE(passes(self, {.count = 20000}));
    EXPECT_TRUE(passes(self, {Collective::kAlltoAll, 20}));
    EXPECT_EQ(self.lastEngine(), "CCU_MS");
    EXPECT_TRUE(passes(self, {Collective::kAllGatherv, 20}));
    EXPECT_EQ(self.lastEngine(), "AICPU_TS");
  });
}

}  // namespace
}  // namespace hcomm::test
