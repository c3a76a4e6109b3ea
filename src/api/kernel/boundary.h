// The C boundary of the entry points that a block calls, and the checks that they share.
#pragma once

#include "api/boundary.h"
#include "core/units.h"
#include "device/vector/fault.h"
#include "device/vector/grid.h"

namespace hcomm::api {

// Runs the body of the C function `name` for the running block. Any error fails the launch.
template <std::invocable<vector::Core&> Body>
[[gnu::always_inline]] inline hcommResult_t inBlock(const char* name, const hcommSite_t* site,
                                                    Body body) noexcept {
  static constexpr hcommSite_t kUnnamed{};
  return guarded(name, [&] {
    vector::Core* const core = vector::Core::current();
    if (core == nullptr) fail(hcommInvalidUsage, "only a kernel can call it");
    try {
      core->begin(site != nullptr ? *site : kUnnamed);
      core->grid().requireGoing();
      body(*core);
    } catch (...) {
      throw core->blame();
    }
  });
}

// Saturates, so that a size which overflows is out of every tensor's bounds.
inline size_t times(size_t a, size_t b) {
  size_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

// The first `count` elements of a tensor, which messages call `role`.
inline std::span<std::byte> elementsOf(hcommTensor_t tensor, size_t count, size_t elementBytes,
                                       const char* role) {
  const size_t bytes = times(count, elementBytes);
  if (bytes > tensor.bytes) [[unlikely]] {
    vector::fault("it is out of bounds: it needs {} elements of the {}, which has {}", count, role,
                  tensor.bytes / elementBytes);
  }
  if (tensor.data == nullptr && bytes != 0) [[unlikely]] {
    vector::fault("the {} is NULL", role);
  }
  return {static_cast<std::byte*>(tensor.data), bytes};
}

}  // namespace hcomm::api
