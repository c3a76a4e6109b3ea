#include "sizes.h"

#include <cctype>
#include <charconv>
#include <limits>

namespace hcomm::bench {
namespace {

constexpr std::string_view kSuffixes = "KMG";

size_t unitOf(size_t suffix) { return size_t{1024} << (10 * suffix); }

}  // namespace

std::optional<size_t> parseSize(std::string_view text) {
  if (text.empty()) return std::nullopt;
  size_t unit = 1;
  const size_t suffix = kSuffixes.find(std::toupper(static_cast<unsigned char>(text.back())));
  if (suffix != std::string_view::npos) {
    unit = unitOf(suffix);
    text.remove_suffix(1);
  }
  size_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last) return std::nullopt;
  if (number == 0 || number > std::numeric_limits<size_t>::max() / unit) return std::nullopt;
  return number * unit;
}

std::string formatSize(size_t bytes) {
  for (size_t suffix = kSuffixes.size(); bytes > 0 && suffix-- > 0;) {
    if (bytes % unitOf(suffix) == 0) {
      return std::to_string(bytes / unitOf(suffix)) + kSuffixes[suffix];
    }
  }
  return std::to_string(bytes);
}

}  // namespace hcomm::bench
