// Byte counts as people write them: 4K is 4096.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace hcomm::bench {

// Takes a positive whole number, with an optional K, M or G in either case.
std::optional<size_t> parseSize(std::string_view text);

// Uses the largest suffix that keeps the number exact.
std::string formatSize(size_t bytes);

}  // namespace hcomm::bench
