#include "transport/network/active_message.h"

#include <cstring>
#include <span>

namespace hcomm::transport {
namespace {

// The fixed part of a packed header. The ranges, the words and the text follow it.
struct HeaderPrefix {
  uint64_t key, sequence;
  uint32_t region;
  uint16_t sender;
  ActiveMessage::Kind kind;
  uint8_t ranges : 5, words : 3;
};

template <class T>
void appendTo(std::string& header, std::span<const T> items) {
  header.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

template <class List>
bool takeFrom(std::string_view& header, List& list, size_t count) {
  const size_t bytes = count * sizeof(typename List::value_type);
  if (count > list.capacity() || bytes > header.size()) return false;
  list.resize(count);
  std::memcpy(list.data(), header.data(), bytes);
  header.remove_prefix(bytes);
  return true;
}

}  // namespace

std::string ActiveMessage::packHeader() const {
  const auto rangeCount = static_cast<uint8_t>(ranges.size());
  const auto wordCount = static_cast<uint8_t>(words.size());
  const HeaderPrefix head{key, sequence, region, sender, kind, rangeCount, wordCount};
  std::string header;
  appendTo(header, std::span(&head, 1));
  appendTo(header, std::span(ranges.data(), ranges.size()));
  appendTo(header, std::span(words.data(), words.size()));
  return header.append(text);
}

std::optional<ActiveMessage> ActiveMessage::parseHeader(std::string_view header) {
  HeaderPrefix head{};
  if (header.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, header.data(), sizeof head);
  header.remove_prefix(sizeof head);
  ActiveMessage message{head.key, head.sequence, head.region, head.sender, head.kind};
  if (head.kind > Kind::kLeaveAck || !takeFrom(header, message.ranges, head.ranges) ||
      !takeFrom(header, message.words, head.words)) {
    return std::nullopt;
  }
  message.text = header;
  return message;
}

}  // namespace hcomm::transport
