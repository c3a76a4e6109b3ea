#include "transport/network/active_message.h"

#include <cstring>
#include <span>

namespace hcomm::transport {
namespace {

// The ranges, the words and the text follow it.
struct LabelHead {
  uint64_t key, sequence;
  uint32_t region;
  uint16_t sender;
  ActiveMessage::Kind kind;
  uint8_t ranges : 5, words : 3;
};

template <class T>
void appendTo(std::string& label, std::span<const T> items) {
  label.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

template <class List>
bool takeFrom(std::string_view& label, List& list, size_t count) {
  const size_t bytes = count * sizeof(typename List::value_type);
  if (count > list.capacity() || bytes > label.size()) return false;
  list.resize(count);
  std::memcpy(list.data(), label.data(), bytes);
  label.remove_prefix(bytes);
  return true;
}

}  // namespace

std::string ActiveMessage::toLabel() const {
  const LabelHead head{key,
                       sequence,
                       region,
                       sender,
                       kind,
                       static_cast<uint8_t>(ranges.size()),
                       static_cast<uint8_t>(words.size())};
  std::string label;
  appendTo(label, std::span(&head, 1));
  appendTo(label, std::span(ranges.data(), ranges.size()));
  appendTo(label, std::span(words.data(), words.size()));
  return label.append(text);
}

std::optional<ActiveMessage> ActiveMessage::fromLabel(std::string_view label) {
  LabelHead head{};
  if (label.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, label.data(), sizeof head);
  label.remove_prefix(sizeof head);
  ActiveMessage message{head.key, head.sequence, head.region, head.sender, head.kind};
  if (head.kind > Kind::kLeaveAck || !takeFrom(label, message.ranges, head.ranges) ||
      !takeFrom(label, message.words, head.words)) {
    return std::nullopt;
  }
  message.text = label;
  return message;
}

}  // namespace hcomm::transport
