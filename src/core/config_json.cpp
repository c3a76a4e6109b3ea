#include "core/config_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/quote.h"

namespace hcomm {
namespace {

constexpr size_t kDeepestJson = 16;
constexpr size_t kMostJsonValues = 1'000'000;
constexpr size_t kLongestExcerpt = 40;

// Strict JSON in which everything keeps its offset: comments and trailing commas become spaces.
std::string strictJson(const ConfigText& source) {
  std::string text = source.text();
  size_t last = 0;  // The last letter that counts, and the one before it.
  char beforeLast = 0;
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

// nlohmann's parser tells no places, but it reads a letter at a time: the stream's position at one
// event says where to look for the token of the next.
class JsonBuilder final : public nlohmann::json::json_sax_t {
 public:
  explicit JsonBuilder(const ConfigText& source) : source_(source), stream_(strictJson(source)) {}

  JsonValue build() {
    nlohmann::json::sax_parse(stream_, this);
    return std::move(open_.front().items.front());
  }

  bool null() override { return add({.text = "null"}); }
  bool boolean(bool value) override {
    return add({.kind = Kind::kBoolean, .text = value ? "true" : "false"});
  }
  bool number_integer(int64_t value) override {
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_unsigned(uint64_t value) override {
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_float(double value, const std::string& text) override {
    return add({.kind = Kind::kNumber, .text = text, .number = value});
  }
  bool string(std::string& text) override { return add({.kind = Kind::kString, .text = text}); }
  bool binary(binary_t& /*bytes*/) override { return false; }  // Text has none.
  bool start_object(size_t /*size*/) override { return enter(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return enter(Kind::kList); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& text) override {
    key_ = text;
    keyOffset_ = takeToken();
    return true;
  }

  bool parse_error(size_t lettersRead, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // "[id] parse error at ...: syntax error while ... - CAUSE; last read: 'RAW BYTES'..."
    // From 3.12 on, the parser words this case as advice to programmers.
    if (stream_.view().empty()) source_.refuse(0, "unexpected end of input");

    std::string_view cause = error.what();
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);

    const size_t at = std::min(nextToken(), lettersRead - 1);
    const std::string_view rest = std::string_view(source_.text()).substr(at);
    if (rest.empty()) source_.refuse(at, cause);
    source_.refuse(at, fmt::format("{}, at {}", cause, excerptOf(rest.substr(0, rest.find('\n')))));
  }

 private:
  using Kind = JsonValue::Kind;

  size_t nextToken() const {
    const std::string_view text = stream_.view();
    return std::min(text.find_first_not_of(" \t\n,:", taken_), text.size());
  }

  uint32_t takeToken() {
    const size_t start = nextToken();
    taken_ = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    return start;
  }

  JsonValue placed(JsonValue value) {
    value.offset = takeToken();
    if (value.kind == Kind::kNumber) {  // The parser has read one letter beyond it.
      taken_ = std::min(taken_, stream_.view().find_first_not_of("0123456789+-.eE", value.offset));
    }
    if (++values_ > kMostJsonValues) source_.refuse(value.offset, "more than a million values");
    value.key = std::exchange(key_, {});
    value.keyOffset = keyOffset_;
    return value;
  }

  bool add(JsonValue value) {
    open_.back().items.push_back(placed(std::move(value)));
    return true;
  }

  bool enter(Kind kind) {
    if (open_.size() > kDeepestJson) {
      source_.refuse(nextToken(), fmt::format("nested more than {} levels deep", kDeepestJson));
    }
    open_.push_back(placed({.kind = kind}));
    return true;
  }

  bool leave() {
    takeToken();
    open_[open_.size() - 2].items.push_back(std::move(open_.back()));
    open_.pop_back();
    return true;
  }

  const ConfigText& source_;
  std::istringstream stream_;
  std::vector<JsonValue> open_{1};  // Unfinished lists and objects, in one that takes the result.
  size_t taken_ = 0;                // The end of the last token.
  size_t values_ = 0;
  std::string key_;  // For the next value.
  uint32_t keyOffset_ = 0;
};

}  // namespace

std::string excerptOf(std::string_view text) {
  return quote(text.substr(0, kLongestExcerpt)) + (text.size() > kLongestExcerpt ? "..." : "");
}

std::string JsonValue::describe() const {
  if (kind == Kind::kObject) return "an object";
  if (kind == Kind::kList) return fmt::format("a list of {}", items.size());
  return kind == Kind::kString ? excerptOf(text) : text.substr(0, kLongestExcerpt);
}

JsonValue parseConfigJson(const ConfigText& source) { return JsonBuilder(source).build(); }

}  // namespace hcomm
