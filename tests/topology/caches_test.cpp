// The cache sizes, on machines whose sysfs the test makes up.
#include "topology/caches.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/units.h"
#include "support/ranks.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

struct SysfsCache {
  int level;
  const char* size;
};

class Caches : public testing::Test {
 protected:
  void SetUp() override {
    if (!mayUnshare(CLONE_NEWNS)) GTEST_SKIP() << "it needs to make namespaces";
  }

  // A process reads its cache sizes once, so this starts a new one, which prints them and no more.
  static void expectSizes(const std::vector<SysfsCache>& caches, uint64_t l2, uint64_t l3) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto detect = [&] {
      mountEmpty("/sys", false);
      for (size_t index = 0; index < caches.size(); ++index) {
        const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
        std::filesystem::create_directories(folder);
        std::ofstream(folder + "/level") << caches[index].level << '\n';
        std::ofstream(folder + "/size") << caches[index].size << '\n';
      }
      fmt::print(stderr, "{} {}", privateCacheBytes(), sharedCacheBytes());
      _exit(0);
    };
    EXPECT_EXIT(detect(), testing::ExitedWithCode(0), testing::Eq(fmt::format("{} {}", l2, l3)));
  }
};

TEST_F(Caches, AreThoseOfTheFirstCpu) {
  expectSizes({{1, "48K"}, {1, "32K"}, {2, "1280K"}, {3, "55296K"}}, 1280 * kKiB, 54 * kMiB);
}

TEST_F(Caches, AreAssumedForALevelThatTheMachineLacks) {
  expectSizes({{1, "64K"}, {2, "512K"}}, 512 * kKiB, 16 * kMiB);
}

TEST_F(Caches, AreAssumedWithoutSysfs) { expectSizes({}, kMiB, 16 * kMiB); }

}  // namespace
}  // namespace hcomm::test
