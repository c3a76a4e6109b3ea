// Whether two ranges of memory share a byte.
#pragma once

#include <cstddef>
#include <span>

#include "core/units.h"

namespace hcomm {

inline bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return toWord(a.data()) < toWord(b.data()) + b.size() &&
         toWord(b.data()) < toWord(a.data()) + a.size() && !a.empty() && !b.empty();
}

}  // namespace hcomm
