// Windows, mixtures of memory, and how much memory the library takes for itself.
#include <sys/mman.h>

#include <algorithm>

#include "support/collective_case.h"
#include "support/internals.h"

namespace hcomm::test {
namespace {

class Memory : public testing::TestWithParam<const char*> {};
using MemoryAtFullSize = Memory;

TEST_P(Memory, OfAnyMixtureGivesTheSameResult) {
  runRanks({.ranks = 3, .engine = GetParam()}, [](Rank& self) {
    const size_t block = internals(self).planner().tuning().directFrom / sizeof(float) + 5;
    const size_t bytes = arenaBytes({Collective::kAlltoAll, block}, self.ranks);
    // The ranks' parts differ in size, and their buffers in offset.
    const auto input = registeredArena(self, bytes + self.rank * 8192).subspan(self.rank * 4100);
    const auto output = registeredArena(self, bytes);
    const Stream stream;
    uint64_t seed = 0;
    for (const Collective collective :
         {Collective::kAllReduce, Collective::kReduceScatter, Collective::kAlltoAll,
          Collective::kAlltoAllv, Collective::kBroadcast}) {
      // Each rank has both buffers in windows, or one, or neither, or works in place.
      for (const auto& kinds : {"bbb", "bib", "bbn", "nib", "ipb"}) {
        const char kind = kinds[self.rank];
        CollectiveCase testCase{collective,
                                collective == Collective::kAllReduce ? 3 * block : block};
        if (kind != 'n') testCase.inputArena = input;
        if (kind == 'b' || kind == 'p') testCase.outputArena = output;
        testCase.inPlace = kind == 'p' && collective != Collective::kAlltoAllv;
        testCase.stream = ++seed % 2 == 0 ? hcommStream_t{stream} : nullptr;
        testCase.seed = seed;
        ASSERT_TRUE(passes(self, testCase)) << kinds;
        if (collective != Collective::kAllReduce) continue;
        const std::string_view mixture = kinds;
        EXPECT_EQ(self.lastAlgorithm(), mixture == "bbb"                    ? "DIRECT"
                                        : mixture.find('n') != mixture.npos ? "TWO_SHOT"
                                                                            : "DIRECT_READ");
      }
    }
    EXPECT_GT(self.counter("retries"), 0);
  });
}

TEST(Windows, OfOrdinaryMemoryAreAcceptedAndGainNothing) {
  runRanks({.algorithm = "DIRECT"}, [](Rank& self) {
    std::vector<std::byte> heap(64 * kKiB);
    void* memory = heap.data();
    if (self.rank == 0) ASSERT_OK(hcommMemAlloc(&memory, heap.size()));
    hcommWindow_t window = nullptr;
    ASSERT_OK(
        hcommCommWindowRegister(self.comm, memory, heap.size(), &window, HCOMM_WIN_COLL_SYMMETRIC));
    EXPECT_TRUE(passes(self, {.collective = Collective::kAllGather,
                              .count = 1000,
                              .inputArena = {static_cast<std::byte*>(memory), heap.size()}}));
    EXPECT_EQ(self.lastAlgorithm(), "ONE_SHOT");
  });
}

TEST(Windows, MayBeAnyPartOfAnAllocation) {
  runRanks({.algorithm = "DIRECT"}, [](Rank& self) {
    void* memory = nullptr;
    ASSERT_OK(hcommMemAlloc(&memory, 5 * kMiB));
    const std::span part(static_cast<std::byte*>(memory) + 2 * kMiB * self.rank + 12345 * 4, kMiB);
    hcommWindow_t window = nullptr;
    ASSERT_OK(hcommCommWindowRegister(self.comm, part.data(), part.size(), &window, 0));
    EXPECT_TRUE(passes(self, {.count = 200000, .inPlace = true, .outputArena = part}));
    EXPECT_EQ(self.lastAlgorithm(), "DIRECT");
  });
}

TEST(Windows, NeverMistakeNewMemoryForFreedMemory) {
  runRanks({.algorithm = "DIRECT"}, [](Rank& self) {
    const auto freed = registeredArena(self, kMiB);
    ASSERT_OK(hcommMemFree(freed.data()));
    void* reused =
        mmap(freed.data(), kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_TRUE(passes(
        self,
        {.count = 1000, .inPlace = true, .outputArena = {static_cast<std::byte*>(reused), kMiB}}));
  });
}

TEST_P(MemoryAtFullSize, BeyondTheBuffersIsUnder32MiBForAnAllReduceOf1GiB) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    std::vector<float> values(kGiB / sizeof(float), static_cast<float>(self.rank + 1));
    ASSERT_OK(hcommAllReduce(values.data(), values.data(), values.size(), hcommFloat, hcommSum,
                             self.comm, nullptr));
    EXPECT_EQ(std::ranges::count(values, 3.0F), values.size());
    // The test program and the library's code count too.
    const uint64_t beyond = peakResidentBytes() - kGiB;
    EXPECT_LT(beyond, 32 * kMiB);
    std::printf("rank %d used %.1f MiB\n", self.rank, static_cast<double>(beyond) / kMiB);
  });
}

TEST_P(MemoryAtFullSize, HoldsMoreElementsThanA32BitCount) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    EXPECT_TRUE(
        passes(self, {.count = (size_t{1} << 31) + 17, .type = DataType::kUint8, .inPlace = true}));
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, Memory, testing::ValuesIn(kEngines), kNamedByEngine);
INSTANTIATE_TEST_SUITE_P(Long, MemoryAtFullSize, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
