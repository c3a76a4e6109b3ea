// Parses hand-written JSON, which may have comments and trailing commas. Each value keeps its
// position in the text, for error messages.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/config_text.h"

namespace hcomm {

// NOLINTNEXTLINE(bugprone-exception-escape): only a nested nlohmann::json allocates as it ends.
struct JsonValue {
  nlohmann::json json;     // For a list or an object, an empty one: the contents are in `items`.
  uint32_t offset = 0;     // Where the value starts in the text.
  uint32_t keyOffset = 0;  // Where `key` starts, for a member of an object.
  std::string key;
  std::vector<JsonValue> items;  // In the order of the text. An object's keys may repeat.

  // The words that complete a message such as "expected a list, found ...".
  std::string describe(const ConfigText& source) const;
};

// The start of `text`, quoted for a message.
std::string excerptOf(std::string_view text);

// Refuses bad syntax, more than 16 levels of nesting and more than a million values.
JsonValue parseConfigJson(const ConfigText& source);

}  // namespace hcomm
