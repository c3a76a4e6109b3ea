// Reading the system's description of the cores.
#include "transport/host.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace hcomm::transport {
namespace {

cpu_set_t coreSet(std::initializer_list<int> cores) {
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  return set;
}

class CacheMates : public testing::Test {
 protected:
  ~CacheMates() override { std::filesystem::remove_all(cpus_); }

  void describeCache(int core, int index, int level, const char* sharers) const {
    const std::string folder = fmt::format("{}/cpu{}/cache/index{}", cpus_, core, index);
    std::filesystem::create_directories(folder);
    std::ofstream(folder + "/level") << level << '\n';
    std::ofstream(folder + "/shared_cpu_list") << sharers << '\n';
  }

  cpu_set_t matesOf(const cpu_set_t& cores) const { return cacheMates(cores, cpus_.c_str()); }

 private:
  const std::string cpus_ = fmt::format("{}hcomm-cpus-{}", testing::TempDir(), getpid());
};

TEST_F(CacheMates, AreThoseOfTheFirstCoresLastLevel) {
  describeCache(4, 0, 2, "4,68");
  describeCache(4, 1, 3, "4-6,68,70-71");
  const cpu_set_t mates = matesOf(coreSet({4, 9}));
  const cpu_set_t expected = coreSet({4, 5, 6, 68, 70, 71});
  EXPECT_TRUE(CPU_EQUAL(&mates, &expected));
  EXPECT_TRUE(isSubset(coreSet({5, 71}), mates));
  EXPECT_FALSE(isSubset(coreSet({4, 9}), mates));
}

TEST_F(CacheMates, AreAllCoresIfTheSystemDoesNotSay) {
  describeCache(0, 0, 2, "0");
  describeCache(1, 0, 3, "");
  for (const int core : {0, 1, 2}) {
    const cpu_set_t mates = matesOf(coreSet({core}));
    EXPECT_EQ(CPU_COUNT(&mates), CPU_SETSIZE) << "core " << core;
  }
}

}  // namespace
}  // namespace hcomm::transport
