// JSON as people type it, with comments and trailing commas, parsed so that each value keeps its
// place for messages.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/config_text.h"

namespace hcomm {

struct JsonValue {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kList, kObject };

  Kind kind = Kind::kNull;
  uint32_t offset = 0;     // In the text.
  uint32_t keyOffset = 0;  // With `key`, for a member of an object.
  std::string key{};
  std::string text{};  // A string's content, or how any other scalar is written.
  double number = 0;
  std::vector<JsonValue> items{};  // Or members, in the order typed. Keys may repeat.

  // For "expected a list, found ...".
  std::string describe() const;
};

// The start of `text`, quoted for a message.
std::string excerptOf(std::string_view text);

// Refuses bad syntax, more than 16 levels of nesting and more than a million values.
JsonValue parseConfigJson(const ConfigText& source);

}  // namespace hcomm
