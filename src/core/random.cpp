#include "core/random.h"

#include <sys/random.h>
#include <algorithm>
#include <cerrno>

#include "core/error.h"

namespace hcomm {

void fillRandom(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t got = getrandom(bytes.data(), bytes.size(), 0);
    if (got < 0 && errno != EINTR) failSystem("get random bytes", errno);
    bytes = bytes.subspan(std::max<ssize_t>(got, 0));
  }
}

}  // namespace hcomm
