// Random bytes from the kernel, fit for secrets.
#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstddef>
#include <span>

#include "core/error.h"

namespace hcomm {

inline void fillRandom(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t got = getrandom(bytes.data(), bytes.size(), 0);
    if (got < 0 && errno != EINTR) failSystem("get random bytes", errno);
    if (got > 0) bytes = bytes.subspan(got);
  }
}

}  // namespace hcomm
