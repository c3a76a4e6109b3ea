// What one message between hosts says.
#pragma once

#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hcomm::transport {

// Each host has its own copy of a shared memory, and offsets mean the same in all of them. A parcel
// brings some ranges of one up to date, and then stores some words with release, in order.
struct ActiveMessage {
  enum class Kind : uint8_t {
    kData,
    kPing,      // Asks for an answer, which is an empty kData.
    kFailure,   // `text` says why the sender has failed, and `space` is the result.
    kLeaving,   // The sender has destroyed the communicator,
    kExiting,   // or its process is ending without that.
    kLeaveAck,  // The answer to either: all that came before has been delivered.
  };
  struct Range {
    uint64_t offset, bytes;
  };
  struct Word {
    uint64_t offset, value;
  };

  std::string toLabel() const;
  static std::optional<ActiveMessage> fromLabel(std::string_view label);

  uint64_t key = 0;       // The communicator's, against strays.
  uint64_t sequence = 0;  // From its sender to its receiver.
  uint32_t region = 0;    // Which shared memory.
  uint16_t sender = 0;
  Kind kind = Kind::kData;
  boost::container::static_vector<Range, 16> ranges;
  boost::container::static_vector<Word, 3> words;
  std::string text;
};

}  // namespace hcomm::transport
