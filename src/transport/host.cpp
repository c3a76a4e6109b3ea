#include "transport/host.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/scope_exit.h"
#include "core/stdio_guard.h"
#include "core/units.h"
#include "topology/cgroup.h"

namespace hcomm::transport {
namespace {

// The number that a file starts with, or that follows `label` in it.
std::optional<uint64_t> readNumber(const std::filesystem::path& path, std::string_view label = {}) {
  const StdioGuard stdio;
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  for (std::string word; !label.empty() && file >> word && word != label;) {
  }
  uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

std::optional<uint64_t> cacheBytes(uint64_t level) {
  for (int index = 0;; ++index) {
    const std::filesystem::path cache =
        fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
    const auto found = readNumber(cache / "level");
    if (!found) return std::nullopt;
    if (const auto kibibytes = readNumber(cache / "size"); found == level && kibibytes) {
      return *kibibytes * kKiB;
    }
  }
}

}  // namespace

uint64_t privateCacheBytes() {
  static const uint64_t bytes = cacheBytes(2).value_or(kMiB);
  return bytes;
}

uint64_t sharedCacheBytes() {
  static const uint64_t bytes = cacheBytes(3).value_or(16 * kMiB);
  return bytes;
}

cpu_set_t allowedCores() {
  cpu_set_t cores;
  // It fails only on a machine with more cores than the set can name, which is hardly crowded.
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &cores);
  }
  return cores;
}

int usableCores(const cpu_set_t& allowed) {
  static const CpuQuotas quotas = cgroupCpuQuotas();
  int cores = CPU_COUNT(&allowed);
  for (const CpuQuota& quota : quotas) {
    if (quota.group != 0) cores = std::min(cores, static_cast<int>(std::ceil(quota.cores)));
  }
  return cores;
}

bool isCrowded(std::span<const cpu_set_t> allowed) {
  return std::ranges::any_of(allowed, [&](const cpu_set_t& own) {
    cpu_set_t shared = own;
    int sharers = 0;
    for (const cpu_set_t& other : allowed) {
      cpu_set_t common;
      CPU_AND(&common, &own, &other);
      if (CPU_COUNT(&common) == 0) continue;
      CPU_OR(&shared, &shared, &other);
      ++sharers;
    }
    return sharers > CPU_COUNT(&shared);
  });
}

void requireMemory(uint64_t bytes) {
  if (const auto kibibytes = readNumber("/proc/meminfo", "MemAvailable:")) {
    const uint64_t swap = readNumber("/proc/meminfo", "SwapFree:").value_or(0);
    if (const uint64_t available = (*kibibytes + swap) * kKiB; bytes > available) {
      fail(hcommSystemError, "needs {} bytes of memory, but only {} are available", bytes,
           available);
    }
  }
  if (const uint64_t limit = cgroupMemoryLimit(); bytes > limit) {
    fail(hcommSystemError, "needs {} bytes of memory, but its cgroup allows {}", bytes, limit);
  }
}

void fillRandom(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t got = getrandom(bytes.data(), bytes.size(), 0);
    if (got < 0 && errno != EINTR) failSystem("get random bytes", errno);
    bytes = bytes.subspan(std::max<ssize_t>(got, 0));
  }
}

bool isSameUser(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

int readProcess(pid_t process, std::byte* to, uint64_t from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    const iovec local{to + done, bytes - done};
    const iovec remote{toPointer<void>(from + done), bytes - done};
    const ssize_t got = process_vm_readv(process, &local, 1, &remote, 1, 0);
    if (got <= 0) return got < 0 ? errno : EFAULT;
    done += got;
  }
  return 0;
}

bool singleCopyPays() {
  constexpr size_t kBytes = 256 * kKiB;
  constexpr int kTrials = 4;
  // Taking the pages one fault at a time would cost more than the timing.
  void* const memory = mmap(nullptr, 2 * kBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) return false;
  const ScopeExit unmapped([&] { munmap(memory, 2 * kBytes); });
  auto* const from = static_cast<std::byte*>(memory);
  std::byte* const to = from + kBytes;
  const auto bestTime = [](auto copy) {
    auto best = std::chrono::steady_clock::duration::max();
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto start = std::chrono::steady_clock::now();
      copy();
      best = std::min(best, std::chrono::steady_clock::now() - start);
    }
    return best;
  };
  return bestTime([&] { readProcess(getpid(), to, toWord(from), kBytes); }) <
         2 * bestTime([&] { std::memcpy(to, from, kBytes); });
}

}  // namespace hcomm::transport
