#include "transport/shm/cma.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "core/processor.h"
#include "core/scope_exit.h"
#include "core/units.h"

namespace hcomm::transport {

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
  // MAP_POPULATE, because faulting the pages in one by one would take longer than the trials.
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
  // Staging makes two copies, which through a slow cache take as long as three of these.
  const int stagingCost = hasSocketWideCache() ? 3 : 2;
  return bestTime([&] { readProcess(getpid(), to, toWord(from), kBytes); }) <
         stagingCost * bestTime([&] { std::memcpy(to, from, kBytes); });
}

}  // namespace hcomm::transport
