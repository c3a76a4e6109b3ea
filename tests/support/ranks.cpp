#include "support/ranks.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include "support/cluster.h"
#include "support/leaks.h"
#include "transport/sync/pretended_load.h"

namespace hcomm::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kSkippedExitCode = 77;

// Cores count as near, so that a call's algorithm and counters are the same in every run.
[[gnu::constructor]] void pretendCoresAreNear() { transport::pretendedLoad = 20ns; }

[[noreturn]] void becomeRank(int rank, const std::function<void(int)>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  const int inherited = result.total_part_count();
  {
    SCOPED_TRACE("on rank " + std::to_string(rank));
    EXPECT_NO_THROW(body(rank));
  }
  bool failed = hasLeaked();  // A rank must not run its parent's exit handlers, which would check.
  bool skipped = false;
  for (int part = inherited; part < result.total_part_count(); ++part) {
    failed |= result.GetTestPartResult(part).failed();
    skipped |= result.GetTestPartResult(part).skipped();
  }
  std::fflush(nullptr);
  _exit(failed ? EXIT_FAILURE : skipped ? kSkippedExitCode : EXIT_SUCCESS);
}

void judgeEnd(const Job& job, int rank, int status) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == kSkippedExitCode) {
    GTEST_SKIP() << "rank " << rank << " skipped it, for the reason that it printed";
  }
  EXPECT_EQ(status, std::ranges::count(job.killed, rank) != 0 ? SIGKILL : 0) << "rank " << rank;
}

}  // namespace

hcommUniqueId idFor(const Job& job) {
  if (job.cluster == nullptr) return newId();
  hcommUniqueId id{};
  setenv("HCOMM_SOCKET_IFNAME", Cluster::kDevice, 1);
  job.cluster->runOnHost(0, [&] { id = newId(); });
  unsetenv("HCOMM_SOCKET_IFNAME");
  return id;
}

Job Job::on(const Cluster& hosts) const {
  Job placed = *this;
  placed.ranks = hosts.ranks();
  placed.cluster = &hosts;
  return placed;
}

hcommConfig_t Job::config() const {
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = engine;
  config.algorithm = algorithm;
  config.buffSize = stagingBytes;
  config.timeout = timeout;
  return config;
}

uint64_t Rank::counter(const char* name) const {
  uint64_t value = 0;
  EXPECT_OK(hcommCommGetCounter(comm, name, &value));
  return value;
}

std::string Rank::lastEngine() const {
  const char* name = "";
  EXPECT_OK(hcommCommGetLastEngine(comm, &name));
  return name;
}

std::string Rank::lastAlgorithm() const {
  const char* name = "";
  EXPECT_OK(hcommCommGetLastAlgorithm(comm, &name));
  return name;
}

hcommUniqueId newId() {
  hcommUniqueId id{};
  EXPECT_OK(hcommGetUniqueId(&id));
  return id;
}

uint64_t peakResidentBytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  uint64_t kibibytes = 0;
  EXPECT_TRUE(status >> kibibytes);
  return kibibytes * 1024;
}

void runProcesses(const Job& job, const std::function<void(int rank)>& body) {
  std::fflush(nullptr);
  std::map<pid_t, int> running;
  for (int rank = 0; rank < job.ranks; ++rank) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) becomeRank(rank, body);
    running[child] = rank;
  }
  for (const auto deadline = Clock::now() + job.timeLimit; !running.empty();
       std::this_thread::sleep_for(1ms)) {
    std::erase_if(running, [&](const auto& entry) {
      const auto [child, rank] = entry;
      if (Clock::now() > deadline) kill(child, SIGTERM), kill(child, SIGCONT);
      int status = 0;
      if (waitpid(child, &status, WNOHANG) != child) return false;
      judgeEnd(job, rank, status);
      return true;
    });
  }
}

void runRanks(const Job& job, const std::function<void(Rank&)>& body) {
  const hcommUniqueId id = idFor(job);
  runProcesses(job, [&](int rank) {
    if (job.cluster != nullptr) job.cluster->enter(job.cluster->hostOf(rank));
    Rank self{rank, job.ranks, nullptr};
    hcommConfig_t config = job.config();
    ASSERT_OK(hcommCommInitRankConfig(&self.comm, job.ranks, id, rank, &config));
    body(self);
    EXPECT_OK(hcommCommDestroy(self.comm));
  });
}

Latch::Latch()
    : count_(new (mmap(nullptr, sizeof *count_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                       -1, 0)) std::atomic<int>(0)) {}

Latch::~Latch() { munmap(count_, sizeof *count_); }

void Latch::arrive(int count) const { *count_ += count; }

int Latch::arrivals() const { return *count_; }

void Latch::awaitArrivals(int count) const {
  for (const auto deadline = Clock::now() + 60s; *count_ < count;
       std::this_thread::sleep_for(1ms)) {
    ASSERT_LT(Clock::now(), deadline) << "only " << *count_ << " of " << count << " arrived";
  }
}

}  // namespace hcomm::test
