// Puts a user's text into a message.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace hcomm {

// In quotes, on one line, and in printable ASCII. fmt's own escaping aborts on invalid UTF-8.
inline std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    if (letter >= ' ' && letter <= '~') {
      quoted += letter;
    } else {
      quoted +=
          letter == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
  }
  return quoted += '"';
}

}  // namespace hcomm
