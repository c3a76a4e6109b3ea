// What happens in a rank reaches the test that started it.
#include <gtest/gtest-spi.h>

#include <cstdio>
#include <optional>
#include <vector>

#include "support/ranks.h"

namespace hcomm::test {
namespace {

// Runs `body` as the second of two ranks, and gives what the test would have been told.
std::vector<testing::TestPartResult::Type> reportsOf(void (*body)()) {
  testing::TestPartResultArray parts;
  std::optional<testing::ScopedFakeTestPartResultReporter> interception(std::in_place, &parts);
  runProcesses({.ranks = 2}, [&](int rank) {
    interception.reset();
    // The planted fault must not appear in this test's output.
    if (std::freopen("/dev/null", "w", stdout) && std::freopen("/dev/null", "w", stderr)) {
      if (rank == 1) body();
    }
  });
  interception.reset();
  std::vector<testing::TestPartResult::Type> types(parts.size());
  for (int part = 0; part < parts.size(); ++part)
    types[part] = parts.GetTestPartResult(part).type();
  return types;
}

TEST(Harness, SkipsATestIfARankSkips) {
  EXPECT_THAT(reportsOf([] { GTEST_SKIP(); }),
              testing::ElementsAre(testing::TestPartResult::kSkip));
}

TEST(Harness, FailsATestIfARankFailsBeforeItSkips) {
  const auto failAndSkip = [] {
    ADD_FAILURE();
    GTEST_SKIP();
  };
  EXPECT_THAT(reportsOf(failAndSkip),
              testing::ElementsAre(testing::TestPartResult::kNonFatalFailure));
}

#ifdef __SANITIZE_ADDRESS__
TEST(Harness, FailsATestIfARankLeaks) {
  // Many blocks, because a stale register may still point to one.
  const auto leak = [] {
    for (int block = 0; block < 100; ++block) EXPECT_NE(new int(block), nullptr);
  };
  EXPECT_THAT(reportsOf(leak), testing::ElementsAre(testing::TestPartResult::kNonFatalFailure));
}
#endif

}  // namespace
}  // namespace hcomm::test
