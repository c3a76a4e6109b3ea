#include "support/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

namespace hcomm::test {
namespace {

bool pretendsManyCores = false;

// Mounts would still spread to the old namespace, until they are made private. That fails in a
// chroot, whose root is not a mount.
int enterNamespaces(int kinds) {
  if (unshare(kinds) != 0) return -1;
  return (kinds & CLONE_NEWNS) == 0 ? 0
                                    : mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr);
}

}  // namespace

bool mayUnshare(int kinds) {
  const pid_t child = fork();
  if (child == 0) _exit(enterNamespaces(kinds) == 0 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

void requireIsolation(int result, const char* what) {
  if (result == 0) return;
  std::perror(what);
  _exit(EXIT_FAILURE);
}

void mountPrivately(const char* type, const char* path, unsigned long flags, const char* options) {
  requireIsolation(enterNamespaces(CLONE_NEWNS), "making a mount namespace");
  requireIsolation(mount(type, path, type, flags, options), path);
}

void mountEmpty(const char* path, bool readOnly) {
  mountPrivately("tmpfs", path, readOnly ? MS_RDONLY : 0, "size=1m");
}

void becomeNobody() {
  constexpr uid_t kNobody = 65534;
  ASSERT_EQ(setgroups(0, nullptr), 0);
  ASSERT_EQ(setgid(kNobody), 0);
  ASSERT_EQ(setuid(kNobody), 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // Changing user has cleared it.
}

void denySystemCalls(std::initializer_list<long> numbers) {
  std::vector<sock_filter> filter{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)}};
  for (const long number : numbers) {
    filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, static_cast<uint32_t>(number)});
    filter.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM});
  }
  filter.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void lowerLimit(int resource, rlim_t value) {
  rlimit limit{};
  ASSERT_EQ(getrlimit(resource, &limit), 0);
  limit.rlim_cur = value;
  ASSERT_EQ(setrlimit(resource, &limit), 0);
}

std::vector<int> standardDescriptorsTakenBy(const std::function<void()>& body) {
  std::array<int, 3> saved{};
  for (int standard = 0; standard < 3; ++standard) {
    saved[standard] = fcntl(standard, F_DUPFD_CLOEXEC, 3);
    close(standard);
  }
  body();
  std::vector<int> taken;
  for (int standard = 0; standard < 3; ++standard) {
    if (fcntl(standard, F_GETFD) >= 0) taken.push_back(standard);
    dup2(saved[standard], standard);
    close(saved[standard]);
  }
  return taken;
}

PretendManyCores::PretendManyCores() { pretendsManyCores = true; }

PretendManyCores::~PretendManyCores() { pretendsManyCores = false; }

size_t countEntries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

}  // namespace hcomm::test

// Takes the place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int sched_getaffinity(pid_t thread, size_t bytes, cpu_set_t* cores) noexcept {
  std::memset(cores, hcomm::test::pretendsManyCores ? 0xff : 0, bytes);
  if (hcomm::test::pretendsManyCores) return 0;
  return syscall(SYS_sched_getaffinity, thread, bytes, cores) < 0 ? -1 : 0;
}
