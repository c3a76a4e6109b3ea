// A communicator's diagnostics, written to stderr at the level that HCOMM_DEBUG sets.
#pragma once

#include <cstdint>
#include <string_view>

namespace hcomm {

enum class LogLevel : uint8_t { kNone, kWarn, kInfo, kTrace };

class Log {
 public:
  Log(LogLevel threshold, int rank) : threshold_(threshold), rank_(rank) {}

  // `text` is never treated as a format. It is dropped if there is no memory to write it with.
  void write(LogLevel level, std::string_view text) const noexcept;

 private:
  LogLevel threshold_;
  int rank_;
};

}  // namespace hcomm
