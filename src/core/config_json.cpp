#include "core/config_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "core/quote.h"

namespace hcomm {
namespace {

constexpr int kMaxJsonDepth = 16;
constexpr size_t kMaxJsonValues = 1'000'000;
constexpr size_t kMaxExcerptLength = 40;

// Replaces comments and trailing commas with spaces, so that all else keeps its offset. Before
// version 3.12 nlohmann/json refuses trailing commas, and finding those means skipping comments.
std::string strictJson(const ConfigText& source) {
  std::string text = source.text();
  size_t last = 0;      // Where the last token started.
  char beforeLast = 0;  // The first character of the token before that one.
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("//")) {
      std::fill_n(&text[at], std::min(rest.find('\n'), rest.size()), ' ');
    } else if (rest.starts_with("/*")) {
      const size_t end = rest.find("*/", 2);
      if (end == std::string_view::npos) source.refuse(at, "this comment is never closed");
      std::fill_n(&text[at], end + 2, ' ');
    } else if (rest[0] != ' ' && rest[0] != '\t' && rest[0] != '\n') {
      const bool closes = rest[0] == ']' || rest[0] == '}';
      if (closes && text[last] == ',' && beforeLast != '[' && beforeLast != '{') text[last] = ' ';
      beforeLast = text[last];
      last = at;
      if (rest[0] != '"') continue;
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    }
  }
  return text;
}

// `message` is the parser's: "[id] parse error at ...: ... - CAUSE; last read: 'RAW BYTES'...".
[[noreturn]] void refuseSyntax(const ConfigText& source, size_t offset, std::string_view message) {
  // From version 3.12 on, the parser words this case as advice to programmers.
  if (source.text().empty()) source.refuse(0, "unexpected end of input");

  std::string_view cause =
      message.substr(0, std::min(message.find("; last read"), message.find(" parsing '")));
  const size_t dash = cause.find(" - ");
  cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);

  const std::string_view rest = std::string_view(source.text()).substr(offset);
  if (rest.empty()) source.refuse(offset, cause);
  source.refuse(offset,
                fmt::format("{}, at {}", cause, excerptOf(rest.substr(0, rest.find('\n')))));
}

}  // namespace

std::string excerptOf(std::string_view text) {
  return quote(text.substr(0, kMaxExcerptLength)) + (text.size() > kMaxExcerptLength ? "..." : "");
}

std::string JsonValue::describe(const ConfigText& source) const {
  if (json.is_object()) return "an object";
  if (json.is_array()) return fmt::format("a list of {}", items.size());
  if (json.is_string()) return excerptOf(json.get<std::string>());
  const std::string written = source.text().substr(offset, kMaxExcerptLength);
  return written.substr(0, written.find_first_of(" \t\n,]}/"));
}

JsonValue parseConfigJson(const ConfigText& source) {
  using Event = nlohmann::json::parse_event_t;
  // The parser reports no positions, but it reads one character at a time. So each token starts at
  // the first character, other than a separator, that was unread at the previous event.
  std::istringstream stream(strictJson(source));
  const auto charactersRead = [&]() -> size_t {
    return stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
  };
  size_t tokenStart = 0;
  const auto findNextToken = [&](size_t from) {
    const std::string_view text = stream.view();
    tokenStart = std::min(text.find_first_not_of(" \t\n,:", from), text.size());
  };

  JsonValue document;
  std::vector<JsonValue*> open{&document};  // The lists and objects that have not ended yet.
  JsonValue next;
  size_t values = 0;
  // It returns false for each finished value, so that the parser keeps no copy of its own.
  const auto onEvent = [&](int depth, Event event, const nlohmann::json& parsed) {
    const bool starts = event == Event::object_start || event == Event::array_start;
    if (event == Event::key) {
      next.key = parsed.get<std::string>();
      next.keyOffset = tokenStart;
    } else if (starts || event == Event::value) {
      if (++values > kMaxJsonValues) source.refuse(tokenStart, "more than a million values");
      if (starts && depth == kMaxJsonDepth) {
        source.refuse(tokenStart, fmt::format("nested more than {} levels deep", kMaxJsonDepth));
      }
      next.json = event == Event::object_start  ? nlohmann::json::object()
                  : event == Event::array_start ? nlohmann::json::array()
                                                : parsed;
      next.offset = tokenStart;
      JsonValue& added = open.back()->items.emplace_back(std::exchange(next, {}));
      if (starts) open.push_back(&added);
    } else {
      open.pop_back();
    }
    // To find the end of a number, the parser has read one character beyond it.
    findNextToken(charactersRead() - (parsed.is_number() && !stream.eof() ? 1 : 0));
    return starts || event == Event::key;
  };

  findNextToken(0);
  try {
    std::ignore = nlohmann::json::parse(stream, onEvent);
  } catch (const nlohmann::json::exception& error) {
    // A misplaced separator comes before `tokenStart`, and is the last character that was read.
    const size_t offset = stream.eof() ? tokenStart : std::min(tokenStart, charactersRead() - 1);
    refuseSyntax(source, offset, error.what());
  }
  return std::move(document.items.front());
}

}  // namespace hcomm
