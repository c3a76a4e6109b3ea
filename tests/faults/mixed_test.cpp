// A seeded mixture of operations, engines, sizes, memory and delays, among processes and among
// threads.
#include <cstdlib>
#include <random>

#include "faults/fault_test.h"
#include "transport/sync/pretended_load.h"

namespace hcomm::test {
namespace {

constexpr size_t kMostBytes = 3 * kMiB;

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

// What all ranks must agree on comes from `shared_`, and what each may choose for itself from
// `own_`.
class Mixer {
 public:
  // Every communicator's flags wrap around within its first calls.
  Mixer(const Rank& world, uint64_t seed)
      : world_(world), shared_(seed), own_(seed * 1000 + world.rank + 1) {
    const Job job{.engine = kEngines[shared_() % kEngines.size()],
                  .stagingBytes = size_t{16} << 10 << shared_() % 10};
    hcommConfig_t config = job.config();
    constexpr std::array kAlgorithms{"AUTO",     "AUTO", "DIRECT", "DIRECT_READ", "SINGLE_COPY",
                                     "TWO_SHOT", "TREE", "CHAIN",  "PIPELINE"};
    config.algorithm = kAlgorithms[shared_() % kAlgorithms.size()];
    EXPECT_OK(hcommCommSplit(world.comm, 0, 0, &self_.comm, &config));
    for (auto& arena : arenas_) arena = registeredArena(self_, kMostBytes + 64 * kKiB);
  }
  Mixer(const Mixer&) = delete;
  Mixer& operator=(const Mixer&) = delete;
  ~Mixer() {
    EXPECT_OK(hcommCommDestroy(self_.comm));
    for (const auto& arena : arenas_) EXPECT_OK(hcommMemFree(arena.data()));
  }

  testing::AssertionResult next() {
    // Some delays are long enough to put the peers to sleep.
    if (own_() % 16 == 0) {
      std::this_thread::sleep_for(
          std::chrono::microseconds(own_() % (own_() % 8 == 0 ? 4000 : 100)));
    }
    return shared_() % 5 == 0 ? exchange() : passes(self_, collective());
  }

 private:
  size_t randomBytes() { return shared_() % (1 + (kMostBytes >> shared_() % 20)); }
  hcommStream_t randomStream() {
    return own_() % 3 == 0 ? hcommStream_t{streams_[own_() % 2]} : nullptr;
  }

  CollectiveCase collective() {
    CollectiveCase testCase{kCollectives[shared_() % kCollectives.size()]};
    testCase.type = static_cast<DataType>(shared_() % kTypeTraits.size());
    testCase.op = static_cast<ReduceOp>(shared_() % kReduceOpNames.size());
    if (!traitsOf(testCase.collective).reduces || !appliesTo(testCase.op, testCase.type)) {
      testCase.op = ReduceOp::kSum;
    }
    testCase.count = randomBytes() / sizeOf(testCase.type) / self_.ranks;
    testCase.root = static_cast<int>(shared_() % self_.ranks);
    testCase.seed = shared_() % 1000000;
    std::mt19937_64& memory = shared_() % 2 == 0 ? own_ : shared_;
    testCase.inPlace = memory() % 3 == 0;
    if (memory() % 3 != 0) testCase.inputArena = arenas_[0];
    if (memory() % 3 != 0) testCase.outputArena = arenas_[1];
    testCase.stream = randomStream();
    return testCase;
  }

  // Each rank sends two tagged messages some way round the ring, and receives them in either order.
  testing::AssertionResult exchange() {
    const int distance = static_cast<int>(shared_() % self_.ranks);
    const int to = (self_.rank + distance) % self_.ranks;
    const int from = (self_.rank + self_.ranks - distance) % self_.ranks;
    const auto contents = [salt = shared_()](size_t bytes, int sender, int tag) {
      std::vector<uint8_t> message(bytes);
      for (size_t at = 0; at < bytes; at += 61) message[at] = salt + at / 61 + sender * 7 + tag;
      return message;
    };
    std::array<std::vector<uint8_t>, 2> sent, received;
    const hcommStream_t stream = randomStream();
    EXPECT_OK(hcommGroupStart());
    for (const int tag : {0, 1}) {
      sent[tag] = contents(randomBytes(), self_.rank, tag);
      received[tag].assign(sent[tag].size(), 0xee);
      EXPECT_OK(hcommSendTagged(sent[tag].data(), sent[tag].size(), hcommUint8, to, tag, self_.comm,
                                stream));
    }
    const int first = static_cast<int>(own_() % 2);
    for (const int tag : {first, 1 - first}) {
      EXPECT_OK(hcommRecvTagged(received[tag].data(), received[tag].size(), hcommUint8, from, tag,
                                nullptr, self_.comm, stream));
    }
    if (hcommGroupEnd() != hcommSuccess || hcommStreamSynchronize(stream) != hcommSuccess) {
      return testing::AssertionFailure() << hcommGetLastError(nullptr);
    }
    for (const int tag : {0, 1}) {
      if (received[tag] != contents(received[tag].size(), from, tag)) {
        return testing::AssertionFailure() << "a wrong message";
      }
    }
    return testing::AssertionSuccess();
  }

  const Rank& world_;
  Rank self_{world_.rank, world_.ranks, nullptr};
  std::mt19937_64 shared_, own_;
  std::array<Stream, 2> streams_;
  std::array<std::span<std::byte>, 2> arenas_;
};

// Runs `rounds` communicators, and then more until `seconds` have passed.
void mix(const Rank& world, uint64_t seed, int rounds, uint64_t seconds) {
  constexpr int kCallsPerRound = 60;
  const Stopwatch watch;
  int round = 0;
  for (int more = 1; more != 0;) {
    SCOPED_TRACE("with seed " + std::to_string(seed + round));
    Mixer mixer(world, seed + round);
    for (int call = 0; call < kCallsPerRound; ++call) ASSERT_TRUE(mixer.next());
    more = ++round < rounds || watch.elapsed() < std::chrono::seconds(seconds) ? 1 : 0;
    ASSERT_OK(hcommBcast(&more, 1, hcommInt, 0, world.comm, nullptr));
  }
  if (seconds != 0 && world.rank == 0) {
    std::printf("%d ranks: %d calls on %d communicators in %.0f s, all exact\n", world.ranks,
                round * kCallsPerRound, round, watch.elapsed().count());
  }
}

class Mixtures : public testing::TestWithParam<int> {};

// scripts/soak.sh sets the variables.
TEST_P(Mixtures, AmongProcessesAreExact) {
  const uint64_t seconds = setting("HCOMM_SOAK_SECONDS", 0);
  runRanks(
      {.ranks = GetParam(), .timeLimit = std::chrono::seconds(seconds) + 10min}, [&](Rank& world) {
        // Every other rank soon finds its peers far, and so chooses differently from them.
        // Of an odd number that is rank 0, which decides for all if they share cores.
        if (world.rank % 2 != world.ranks % 2) transport::pretendedLoad = 200ns;
        mix(world, setting("HCOMM_SOAK_SEED", 1) * 1000000 + world.ranks * 100000, 10, seconds);
      });
}

INSTANTIATE_TEST_SUITE_P(Quick, Mixtures, testing::Values(2, 5, 8),
                         testing::PrintToStringParamName());

TEST(Threads, AsFourRanksOfOneProcessAreExactInAnyMixture) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    const hcommUniqueId id = newId();
    std::array<std::jthread, 4> threads;
    for (int rank = 0; rank < 4; ++rank) {
      threads[rank] = std::jthread([&id, rank] {
        Rank world{rank, 4, nullptr};
        ASSERT_OK(join(world, id));
        mix(world, 7, 12, 0);
        EXPECT_OK(hcommCommDestroy(world.comm));
      });
    }
  });
}

}  // namespace
}  // namespace hcomm::test
