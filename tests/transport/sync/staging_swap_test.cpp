// Two ranks agree on whose staging area is whose, whatever calls came before.
#include <random>

#include "support/collective_case.h"
#include "support/internals.h"

namespace hcomm::test {
namespace {

class StagingSwap : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, StagingSwap, testing::ValuesIn(kEngines), kNamedByEngine);

// A call is restarted if only one rank has a window, and then only the other's first Plan swapped.
TEST_P(StagingSwap, SurvivesAnyNumberOfChunksAndRestarts) {
  runRanks({.engine = GetParam(), .algorithm = "DIRECT", .stagingBytes = 16 * kKiB},
           [](Rank& self) {
             const uint64_t chunk = internals(self).planner().tuning().chunkBytes(1, 0);
             const std::span<std::byte> arena = registeredArena(self, 64 * chunk);
             std::mt19937 random(1);
             for (uint64_t call = 0; call < 200; ++call) {
               CollectiveCase testCase{.collective = kCollectives[random() % kCollectives.size()],
                                       .seed = call};
               testCase.count = (1 + random() % 5) * chunk / sizeof(float) + random() % 40 - 2;
               if (random() % 4 == static_cast<unsigned>(self.rank)) testCase.inputArena = arena;
               ASSERT_TRUE(passes(self, testCase));
             }
             EXPECT_GT(self.counter("retries"), 0);
           });
}

}  // namespace
}  // namespace hcomm::test
