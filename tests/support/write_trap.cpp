#include "support/write_trap.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace hcomm::test {
namespace {

const WriteTrap* trapOnPages = nullptr;
const WriteTrap* trapOnSystemCall = nullptr;
std::span<std::byte> trappedPages;

}  // namespace

void WriteTrap::setOnPages(std::span<std::byte> pages) { protect(pages, PROT_READ); }

void WriteTrap::setOnLoadsFrom(std::span<std::byte> pages) { protect(pages, PROT_NONE); }

void WriteTrap::protect(std::span<std::byte> pages, int protection) {
  trapOnPages = this;
  trappedPages = pages;
  struct sigaction action {};
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  action.sa_handler = [](int /*signal*/) {
    trapOnPages->freeze();
    mprotect(trappedPages.data(), trappedPages.size(), PROT_READ | PROT_WRITE);
  };
  ASSERT_EQ(sigaction(SIGSEGV, &action, nullptr), 0);
  ASSERT_EQ(mprotect(pages.data(), pages.size(), protection), 0);
}

void WriteTrap::setOnSystemCall() { trapOnSystemCall = this; }

void WriteTrap::freeze() const {
  frozen_.arrive();
  resumed_.awaitArrivals(1);
}

void WriteTrap::expectNoLateWrite(std::span<std::byte> memory) const {
  constexpr std::byte kMark{0x55};
  std::ranges::fill(memory, kMark);
  resume();
  done_.awaitArrivals(1);
  EXPECT_EQ(std::ranges::count(memory, kMark), memory.size());
}

}  // namespace hcomm::test

// Takes the place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_writev(pid_t process, const iovec* local, unsigned long localCount,
                          const iovec* remote, unsigned long remoteCount,
                          unsigned long flags) noexcept {
  if (const auto* trap = std::exchange(hcomm::test::trapOnSystemCall, nullptr)) trap->freeze();
  return syscall(SYS_process_vm_writev, process, local, localCount, remote, remoteCount, flags);
}
