#include "topology/caches.h"

#include <unistd.h>

#include <atomic>
#include <system_error>

#include "core/scope_exit.h"
#include "core/stdio_guard.h"
#include "topology/hardware.h"

namespace hcomm {
namespace {

// The process in which a thread is detecting the caches, or 0. A forked child reads it.
constinit std::atomic<pid_t> detectingProcess = 0;

CacheSizes detectOrAssumeCacheSizes() {
  detectingProcess = getpid();
  const ScopeExit finished([] { detectingProcess = 0; });
  const StdioGuard stdio;
  CacheSizes sizes;
  try {
    const DetectedCaches detected = detectCaches();
    if (detected.l2Bytes != 0) sizes.privateBytes = detected.l2Bytes;
    if (detected.l3Bytes != 0) sizes.sharedBytes = detected.l3Bytes;
  } catch (const std::system_error&) {
    return {};  // Wrong sizes cost only speed.
  }
  return sizes;
}

}  // namespace

CacheSizes cacheSizes() {
  // A child that was forked during the detection lacks the thread that would finish it, and would
  // wait for ever on the static variable below or on hwloc's own lock.
  if (const pid_t process = detectingProcess; process != 0 && process != getpid()) return {};
  static const CacheSizes sizes = detectOrAssumeCacheSizes();
  return sizes;
}

}  // namespace hcomm
