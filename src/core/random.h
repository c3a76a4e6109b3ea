// Random bytes from the kernel, fit for secrets.
#pragma once

#include <cstddef>
#include <span>

namespace hcomm {

void fillRandom(std::span<std::byte> bytes);

}  // namespace hcomm
