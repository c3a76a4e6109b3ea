#include "topology/memory.h"

#include <fstream>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/stdio_guard.h"
#include "core/units.h"
#include "topology/cgroup.h"

namespace hcomm {
namespace {

// The number of kibibytes that follows `label` in /proc/meminfo.
std::optional<uint64_t> readMeminfo(std::string_view label) {
  const StdioGuard stdio;
  std::ifstream file("/proc/meminfo");
  file.imbue(std::locale::classic());
  for (std::string word; file >> word && word != label;) {
  }
  uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

void requireMemory(uint64_t bytes) {
  if (const auto kibibytes = readMeminfo("MemAvailable:")) {
    const uint64_t swap = readMeminfo("SwapFree:").value_or(0);
    if (const uint64_t available = (*kibibytes + swap) * kKiB; bytes > available) {
      fail(hcommSystemError, "needs {} bytes of memory, but only {} are available", bytes,
           available);
    }
  }
  if (const uint64_t limit = cgroupMemoryLimit(); bytes > limit) {
    fail(hcommSystemError, "needs {} bytes of memory, but its cgroup allows {}", bytes, limit);
  }
}

}  // namespace hcomm
