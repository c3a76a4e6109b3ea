// The text of a file that a person typed, however the editor saved it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hcomm {

// The bytes of a regular file. Anything else, and a file of more than 16 MiB, is InvalidArgument.
// It never waits for a writer.
std::string readConfigFile(const std::string& path);

class ConfigText {
 public:
  // Takes UTF-8, any other superset of ASCII, or UTF-16, with or without a byte-order mark.
  // `name` is only for messages.
  ConfigText(std::string_view bytes, std::string_view name);

  // Every line ends in "\n", and there is no NUL. What UTF-16 has beyond ASCII has become '?'.
  const std::string& text() const { return text_; }

  // InvalidArgument, with the name, and the line and column of `offset`.
  [[noreturn]] void refuse(size_t offset, std::string_view cause) const;

 private:
  std::string name_;
  std::string text_;
};

}  // namespace hcomm
