// Sizes, and the arithmetic that rounds them.
#pragma once

#include <cstdint>

namespace hcomm {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;
inline constexpr uint64_t kCacheLine = 64;
inline constexpr uint64_t kWord = sizeof(uint64_t);

constexpr uint64_t ceilDiv(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit; }
constexpr uint64_t roundUp(uint64_t value, uint64_t unit) { return ceilDiv(value, unit) * unit; }

// For a small direct-mapped table, whose index is the top bits. Those differ for nearby values.
constexpr uint64_t fibonacciHash(uint64_t value) { return value * 0x9e3779b97f4a7c15; }

// The device holds addresses in 64-bit registers.
inline uint64_t toWord(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
template <class T>
T* toPointer(uint64_t word) {
  return reinterpret_cast<T*>(word);
}

}  // namespace hcomm
