// The text of a hand-written configuration file, with errors that name a line and a column.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hcomm {

// The bytes of a regular file of at most 16 MiB. Anything else is InvalidArgument. It never waits
// for the writer of a pipe.
std::string readConfigFile(const std::string& path);

class ConfigText {
 public:
  // Takes UTF-8, any other superset of ASCII, or UTF-16, with or without a byte-order mark.
  // `name` is only for messages.
  ConfigText(std::string_view bytes, std::string_view name);

  // Every line ends in "\n", and there is no NUL and no byte-order mark.
  const std::string& text() const { return text_; }

  // Throws InvalidArgument, with the name, and the line and column of `offset`.
  [[noreturn]] void refuse(size_t offset, std::string_view cause) const;

 private:
  std::string name_;
  std::string text_;
};

}  // namespace hcomm
