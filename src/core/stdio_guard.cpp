#include "core/stdio_guard.h"

#include <fcntl.h>
#include <unistd.h>

#include <bitset>
#include <mutex>

#include "core/per_process.h"

namespace hcomm {
namespace {

constexpr int kStandardDescriptors = 3;

}  // namespace

struct StdioGuard::Placeholders {
  std::mutex mutex;
  std::bitset<kStandardDescriptors> held;
  int guards = 0;
};

StdioGuard::StdioGuard() : placeholders_(perProcess<Placeholders>()) {
  const std::lock_guard lock(placeholders_.mutex);
  ++placeholders_.guards;
  for (int standard = 0; standard < kStandardDescriptors; ++standard) {
    if (fcntl(standard, F_GETFD) >= 0) continue;
    const int opened = open("/", O_PATH | O_CLOEXEC);  // It gets the lowest free number.
    if (opened >= kStandardDescriptors) {
      close(opened);
    } else if (opened >= 0) {
      placeholders_.held.set(opened);
    }
  }
}

StdioGuard::~StdioGuard() {
  const std::lock_guard lock(placeholders_.mutex);
  if (--placeholders_.guards != 0) return;
  for (int standard = 0; standard < kStandardDescriptors; ++standard) {
    // Another thread may have put a file of its own there meanwhile.
    if (placeholders_.held[standard] && (fcntl(standard, F_GETFL) & O_PATH) != 0) close(standard);
  }
  placeholders_.held.reset();
}

}  // namespace hcomm
