#include "support/leaks.h"

#include <unistd.h>

#include <filesystem>
#include <string>

// Weak, since only a build with LeakSanitizer has it.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-*)
extern "C" [[gnu::weak]] int __lsan_do_recoverable_leak_check();

namespace hcomm::test {
namespace {

// LeakSanitizer finds the threads in /proc, by this process's number, and stops them from a child.
bool sharesPidsWithProcAndChildren() {
  const auto target = [](const char* link) {
    std::error_code absent;
    return std::filesystem::read_symlink(link, absent);
  };
  return target("/proc/self") == std::to_string(getpid()) &&
         target("/proc/self/ns/pid") == target("/proc/self/ns/pid_for_children");
}

}  // namespace

bool hasLeaked() {
  return __lsan_do_recoverable_leak_check != nullptr && sharesPidsWithProcAndChildren() &&
         __lsan_do_recoverable_leak_check() != 0;
}

}  // namespace hcomm::test
