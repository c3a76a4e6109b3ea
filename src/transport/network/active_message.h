// The header of one message between hosts.
#pragma once

#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hcomm::transport {

// Each host has its own copy of a shared region, with the same offsets. A data message updates some
// ranges of the receiver's copy, and then stores some words there, in order and with release.
struct ActiveMessage {
  enum class Kind : uint8_t {
    kData,
    kPing,      // Asks for an answer, which is an empty kData.
    kFailure,   // `text` says why the sender has failed, and `region` holds the result code.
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

  std::string packHeader() const;
  static std::optional<ActiveMessage> parseHeader(std::string_view header);

  uint64_t key = 0;       // Identifies the communicator, so that stray messages are dropped.
  uint64_t sequence = 0;  // Counts the messages from this sender to this receiver.
  uint32_t region = 0;    // The number of a MirroredRegion.
  uint16_t sender = 0;
  Kind kind = Kind::kData;
  boost::container::static_vector<Range, 16> ranges;
  boost::container::static_vector<Word, 3> words;
  std::string text;
};

}  // namespace hcomm::transport
