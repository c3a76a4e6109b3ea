// Checks the matrices of MoE calls, and joins several buffers into one region of a Plan.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "runtime/call.h"

namespace hcomm::runtime {

// The smallest range that covers all the buffers. The Plan's table says where each lies in it.
inline Bytes boundingRangeOf(std::initializer_list<Bytes> buffers) {
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  for (const Bytes buffer : buffers) {
    if (buffer.empty()) continue;
    begin = std::min(begin, toWord(buffer.data()));
    end = std::max(end, toWord(buffer.data()) + buffer.size());
  }
  return end == 0 ? Bytes() : Bytes(toPointer<const std::byte>(begin), end - begin);
}

inline uint64_t offsetIn(Bytes range, Bytes buffer) {
  return buffer.empty() ? 0 : toWord(buffer.data()) - toWord(range.data());
}

struct NamedBuffer {
  const char* name;
  Bytes bytes;
};

// No output may overlap another, or an input.
inline void requireApart(std::initializer_list<NamedBuffer> outputs,
                         std::initializer_list<NamedBuffer> inputs = {}) {
  for (const NamedBuffer& output : outputs) {
    for (const auto& others : {outputs, inputs}) {
      for (const NamedBuffer& other : others) {
        if (&other == &output || !overlap(output.bytes, other.bytes)) continue;
        fail(hcommInvalidArgument, "{} and {} overlap", output.name, other.name);
      }
    }
  }
}

// The bytes of `rows` rows, which must be few enough that sums of them can't overflow.
inline uint64_t checkedBytes(uint64_t rows, uint64_t rowBytes, const char* name) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 47;
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(rows, rowBytes, &bytes) || bytes > kMostBytes) [[unlikely]] {
    fail(hcommInvalidArgument, "{} would have {} rows of {} bytes, which no memory holds", name,
         rows, rowBytes);
  }
  return bytes;
}

inline Bytes checkedRows(const void* start, uint64_t rows, uint64_t columns, DataType type,
                         const char* name) {
  return checkedBuffer(start, checkedBytes(rows, columns * sizeOf(type), name), type, name);
}

}  // namespace hcomm::runtime
