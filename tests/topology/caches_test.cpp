// Cache detection: its result, and what it must not do to the calling process.
#include "topology/caches.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "support/ranks.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

// A process detects its caches once, so `body` runs in a new one, which must leave stderr empty.
void inNewProcess(const std::function<void()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    alarm(60);
    body();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), testing::Eq(""));
}

uint64_t sysfsCacheBytes(int level, uint64_t otherwise) {
  for (int index = 0;; ++index) {
    const std::string cache = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int found = 0;
    uint64_t kibibytes = 0;
    if (!(std::ifstream(cache + "level") >> found)) return otherwise;
    if (found == level && std::ifstream(cache + "size") >> kibibytes) return kibibytes * kKiB;
  }
}

void expectCacheSizes(uint64_t l2Bytes, uint64_t l3Bytes) {
  EXPECT_EQ(cacheSizes().privateBytes, l2Bytes);
  EXPECT_EQ(cacheSizes().sharedBytes, l3Bytes);
}

void dieOnSettingAffinity() {
  std::array<sock_filter, 4> filter{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                     {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_sched_setaffinity},
                                     {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_KILL_PROCESS},
                                     {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog program{filter.size(), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

// hwloc reads its topology from the file in HWLOC_XMLFILE. With a FIFO there, the detection stays
// in progress while `body` runs. Standard input is closed before the detection starts.
void duringDetection(const std::function<void()>& body) {
  const std::string fifo = fmt::format("{}hcomm-caches-{}", testing::TempDir(), getpid());
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  setenv("HWLOC_XMLFILE", fifo.c_str(), 1);
  const int writer = open(fifo.c_str(), O_RDWR);
  ASSERT_EQ(write(writer, " ", 1), 1);
  close(STDIN_FILENO);
  std::thread detector(cacheSizes);
  for (int unread = 1; unread != 0; std::this_thread::yield()) ioctl(writer, FIONREAD, &unread);
  std::filesystem::remove(fifo);
  body();
  close(writer);
  detector.join();
}

TEST(Caches, AreThoseThatSysfsGivesForTheFirstCpu) {
  inNewProcess([] { expectCacheSizes(sysfsCacheBytes(2, kMiB), sysfsCacheBytes(3, 16 * kMiB)); });
}

TEST(Caches, AreThoseOfOneDomainOnAMachineWithSeveral) {
  inNewProcess([] {
    setenv("HWLOC_SYNTHETIC", "pack:2 l3:4(size=8388608) l2:2(size=524288) core:1 pu:2", 1);
    expectCacheSizes(512 * kKiB, 8 * kMiB);
    EXPECT_FALSE(fillsSharedCache(8 * kMiB - 1));
    EXPECT_TRUE(fillsSharedCache(8 * kMiB));
  });
}

TEST(Caches, AreAssumedForALevelThatTheMachineLacks) {
  inNewProcess([] {
    setenv("HWLOC_SYNTHETIC", "l2:2(size=524288) core:1 pu:1", 1);
    expectCacheSizes(512 * kKiB, 16 * kMiB);
  });
}

TEST(Caches, AreAssumedSilentlyWithoutSysfs) {
  if (!mayUnshare(CLONE_NEWNS)) GTEST_SKIP() << "it needs to make namespaces";
  inNewProcess([] {
    mountEmpty("/sys", true);
    expectCacheSizes(kMiB, 16 * kMiB);
  });
}

TEST(Caches, AreAssumedSilentlyWithoutDescriptors) {
  inNewProcess([] {
    lowerLimit(RLIMIT_NOFILE, 3);
    expectCacheSizes(kMiB, 16 * kMiB);
  });
}

TEST(Caches, AreDetectedWithoutSettingTheAffinity) {
  inNewProcess([] {
    dieOnSettingAffinity();
    cacheSizes();
  });
}

TEST(Caches, AreDetectedWithoutTakingAStandardDescriptor) {
  inNewProcess([] {
    // StdioGuard fills the gap with a placeholder, which is the root directory.
    duringDetection([] { EXPECT_EQ(std::filesystem::read_symlink("/proc/self/fd/0"), "/"); });
    EXPECT_LT(fcntl(STDIN_FILENO, F_GETFD), 0);
  });
}

TEST(Caches, AreAssumedInAChildForkedDuringTheDetection) {
  inNewProcess([] {
    duringDetection([] {
      const pid_t child = fork();
      if (child == 0) {
        alarm(30);
        _exit(cacheSizes().sharedBytes == 16 * kMiB ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    });
  });
}

}  // namespace
}  // namespace hcomm::test
