// Cache-line arithmetic. A streamed store is only fast when its whole line is streamed with it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hcomm::simd {

inline constexpr size_t kLineBytes = 64;

// Zero if `address` starts a line.
inline size_t bytesToLineStart(const void* address) {
  return -reinterpret_cast<uintptr_t>(address) % kLineBytes;
}

}  // namespace hcomm::simd
