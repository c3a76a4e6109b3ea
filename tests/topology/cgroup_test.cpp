// CPU quotas, which count as cores.
#include "topology/cgroup.h"

#include <sched.h>
#include <sys/mount.h>

#include <filesystem>
#include <fstream>

#include "support/internals.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

// Gives the process a /proc/self/cgroup, and these files under /sys/fs/cgroup.
void pretendCgroups(const std::string& membership, Files files) {
  const std::filesystem::path root = "/sys/fs/cgroup";
  mountEmpty(root.c_str(), false);
  files.emplace_back("membership", membership);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  ASSERT_EQ(mount((root / "membership").c_str(), "/proc/self/cgroup", nullptr, MS_BIND, nullptr),
            0);
}

class Quotas : public testing::Test {
  void SetUp() override {
    if (!mayUnshare(CLONE_NEWNS)) GTEST_SKIP() << "it needs to make namespaces";
  }
};

TEST_F(Quotas, AreFoundInEitherVersionInsideAndOutsideAContainer) {
  struct Case {
    std::string membership;
    Files files;
    std::vector<double> cores;
  };
  for (const Case& each :
       {Case{"0::/", {{"cpu.max", "max 100000"}}, {}},
        Case{"0::/", {{"cpu.max", "150000 100000"}}, {1.5}},
        Case{"0::/pod/a:b",
             {{"pod/cpu.max", "400000 100000"}, {"pod/a:b/cpu.max", "50000 100000"}},
             {0.5, 4}},
        Case{"3:cpuset:/\n2:cpu,cpuacct:/job",
             {{"cpu/job/cpu.cfs_quota_us", "-1"}, {"cpu/job/cpu.cfs_period_us", "100000"}},
             {}},
        // The container's own group is mounted as the root.
        Case{"2:cpu,cpuacct:/docker/1234",
             {{"cpu/cpu.cfs_quota_us", "200000"}, {"cpu/cpu.cfs_period_us", "100000"}},
             {2}}}) {
    SCOPED_TRACE(each.membership);
    runProcesses({.ranks = 1}, [&](int /*process*/) {
      pretendCgroups(each.membership, each.files);
      std::vector<double> found;
      for (const CpuQuota& quota : cgroupCpuQuotas()) {
        if (quota.group != 0) found.push_back(quota.cores);
      }
      EXPECT_EQ(found, each.cores);
    });
  }
}

TEST_F(Quotas, ThrottleOnlyMoreRanksThanTheyHaveCores) {
  const PretendManyCores cores;
  for (const int ranks : {2, 3}) {
    const hcommUniqueId id = newId();
    runProcesses({.ranks = ranks}, [&](int rank) {
      pretendCgroups("0::/", {{"cpu.max", "200000 100000"}});
      Rank self{rank, ranks, nullptr};
      ASSERT_OK(hcommCommInitRank(&self.comm, ranks, id, rank));
      EXPECT_EQ(internals(self).devComm().segment->agreedConfig().style.throttled, ranks == 3);
      EXPECT_OK(hcommCommDestroy(self.comm));
    });
  }
}

TEST(QuotasOfSeveralGroups, AreSharedOnlyByTheirOwnProcesses) {
  const auto in = [](uint64_t container, double podCores) {
    return CpuQuotas{{{container, 1}, {99, podCores}}};
  };
  EXPECT_FALSE(exceedsQuota(std::array{in(1, 2), in(2, 2), CpuQuotas{}}));
  EXPECT_TRUE(exceedsQuota(std::array{in(1, 2), in(1, 2)}));
  EXPECT_TRUE(exceedsQuota(std::array{in(1, 1.5), in(2, 1.5)}));
}

}  // namespace
}  // namespace hcomm::test
