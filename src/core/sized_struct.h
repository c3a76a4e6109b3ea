// Reads and writes the C API's structs that begin with their size, whichever release they are from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "core/error.h"

namespace hcomm {

// A caller's struct is shorter than ours if it was built with older headers, and longer with newer
// ones. So the library works on a copy, and touches only the bytes that both versions have.
template <class Struct>
struct SizedStruct {
  size_t oldestSize;  // In the first release that had the struct. It never changes.
  Struct defaults;
  const char* initializer;  // The macro that gave `defaults`, for messages.

  // The size that the caller's struct claims, if some release could have had it.
  size_t requireSize(const void* given, const char* name) const {
    constexpr size_t kMostPlausible = 4096;
    size_t size = 0;
    std::memcpy(&size, given, sizeof size);
    if (size < oldestSize || size > kMostPlausible || size % alignof(size_t) != 0) {
      fail(hcommInvalidArgument, "the size field of {} is {}; start from {}", name, size,
           initializer);
    }
    return size;
  }

  // Fields that the caller's version lacks get their defaults.
  Struct read(const void* given, const char* name) const {
    const size_t size = requireSize(given, name);
    Struct value = defaults;
    std::memcpy(&value, given, std::min(size, sizeof value));
    value.size = sizeof value;
    return value;
  }

  // An array's stride is the caller's size, which its first element gives.
  Struct readAt(const void* array, size_t index, const char* name) const {
    const size_t stride = requireSize(array, name);
    const std::byte* element = static_cast<const std::byte*>(array) + index * stride;
    if (const size_t size = requireSize(element, name); size != stride) {
      fail(hcommInvalidArgument,
           "the size field of {} is {} at index {}, but {} at index 0; start each from {}", name,
           size, index, stride, initializer);
    }
    return read(element, name);
  }

  // Leaves the caller's size field, and any fields that are newer than this library.
  void write(void* given, Struct value, const char* name) const {
    value.size = requireSize(given, name);
    std::memcpy(given, &value, std::min(value.size, sizeof value));
  }
};

}  // namespace hcomm
