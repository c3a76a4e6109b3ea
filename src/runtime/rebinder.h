// Says where each buffer of a graph goes when the graph is rebound.
#pragma once

#include <optional>
#include <span>

#include "runtime/call.h"
#include "transport/shm/allocation.h"

namespace hcomm::runtime {

class Rebinder {
 public:
  explicit Rebinder(std::span<const hcommRebinding_t> rebindings) : rebindings_(rebindings) {}

  // Returns the buffer's new location, or the buffer itself if no rebinding covers it.
  template <class Byte>
  std::span<Byte> operator()(std::span<Byte> buffer, DataType type = DataType::kUint8) const {
    for (const hcommRebinding_t& each : rebindings_) {
      const Bytes from{static_cast<const std::byte*>(each.from), each.bytes};
      if (!overlap(from, buffer)) continue;
      if (!transport::contains(from, buffer)) {
        fail(hcommInvalidArgument,
             "the graph's buffer of {} bytes at {} lies only partly in a rebinding", buffer.size(),
             static_cast<const void*>(buffer.data()));
      }
      std::byte* start = static_cast<std::byte*>(each.to) + (buffer.data() - from.data());
      checkedBuffer(start, buffer.size(), type, "a rebound buffer");
      return {start, buffer.size()};
    }
    return buffer;
  }

  // A call whose blocks are not listed, with both its buffers moved.
  Call regular(Call call, Membership self) const {
    call.input = (*this)(call.input, call.signature.type());
    call.output = (*this)(call.output, call.signature.type());
    call.inPlace = isInPlace(call, traitsOf(call.signature.collective()), self);
    return call;
  }

  // For a buffer of unknown length: the bytes from `start` to the end of its rebinding, if any.
  std::optional<uint64_t> roomFor(Bytes start) const {
    for (const hcommRebinding_t& each : rebindings_) {
      const Bytes from{static_cast<const std::byte*>(each.from), each.bytes};
      if (overlap(from, start)) return toWord(from.data()) + from.size() - toWord(start.data());
    }
    return std::nullopt;
  }

 private:
  std::span<const hcommRebinding_t> rebindings_;
};

}  // namespace hcomm::runtime
