// A communicator's symmetric windows: rank r's part of one lies at `base + r * stride` everywhere.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "transport/allocation.h"
#include "transport/bootstrap.h"

namespace hcomm::transport {

// A place names a byte of a window to every rank: the window's number, then an offset from its
// base. The windows change only while none of the communicator's work is queued.
class Windows {
 public:
  // What one rank registers. All ranks must learn all offers before they call add().
  struct Offer {
    uint64_t fileOffset = 0;
    uint64_t bytes = 0;
    uint64_t shareable = 0;
  };

  struct Located {
    std::byte* address;
    std::span<std::byte> part;  // What the peer registered.
  };

  static Offer offer(std::span<const std::byte> own);

  // Collective. Returns the window's number, which is the same on every rank. Unless every rank's
  // memory is shareable, nothing is mapped and no buffer is ever found in it.
  size_t add(std::span<const std::byte> own, std::span<const Offer> offers, const Seat& seat,
             Patience patience);

  bool empty() const { return windows_.empty(); }
  std::optional<uint64_t> placeOf(std::span<const std::byte> buffer) const;
  Located locate(uint64_t place) const;

 private:
  struct Window {
    std::span<const std::byte> own;  // At the user's address.
    uint64_t ownPlace = 0;
    std::shared_ptr<const Allocation> allocation;
    std::unique_ptr<Mapping> mapping;
    std::vector<std::span<std::byte>> parts;
  };

  std::vector<Window> windows_;
};

}  // namespace hcomm::transport
