#include "transport/windows.h"

#include <algorithm>

#include "core/error.h"

namespace hcomm::transport {
namespace {

constexpr int kOffsetBits = 48;
constexpr size_t kMostWindows = size_t{1} << (64 - kOffsetBits);

}  // namespace

Windows::Offer Windows::offer(std::span<const std::byte> own) {
  const auto allocation = Allocation::holding(own);
  if (!allocation) return {};
  return {toWord(own.data()) - toWord(allocation->bytes().data()), own.size(), 1};
}

size_t Windows::add(std::span<const std::byte> own, std::span<const Offer> offers, const Seat& seat,
                    Patience patience) {
  const size_t number = windows_.size();
  if (number == kMostWindows)
    fail(hcommInvalidUsage, "a communicator has at most {} windows", number);
  Window window;
  if (std::ranges::all_of(offers, &Offer::shareable)) {
    window.allocation = Allocation::holding(own);
    if (!window.allocation)
      fail(hcommInvalidUsage, "memory was freed while it was being registered");
    // Each part is mapped from the huge page that it starts in, so that huge pages stay whole.
    uint64_t stride = kHugePage;
    for (const Offer& part : offers) {
      stride = std::max(stride, roundUp(part.fileOffset % kHugePage + part.bytes, kHugePage));
    }
    window.mapping = std::make_unique<Mapping>(offers.size(), stride);
    Bootstrap::hold(seat, std::move(patience), [&](Bootstrap& bootstrap) {
      for (int rank = 0; rank < seat.ranks; ++rank) {
        const FileDescriptor received = bootstrap.broadcast(rank, window.allocation->file());
        const uint64_t skipped = offers[rank].fileOffset % kHugePage;
        window.mapping->append(rank == seat.rank ? window.allocation->file() : received.get(),
                               offers[rank].fileOffset - skipped);
        window.parts.emplace_back(window.mapping->base() + rank * stride + skipped,
                                  offers[rank].bytes);
      }
    });
    window.own = own;
    window.ownPlace =
        number << kOffsetBits | (window.parts[seat.rank].data() - window.mapping->base());
  }
  windows_.push_back(std::move(window));
  return number;
}

std::optional<uint64_t> Windows::placeOf(std::span<const std::byte> buffer) const {
  for (const Window& window : windows_) {
    if (window.mapping && contains(window.own, buffer)) {
      return window.ownPlace + (buffer.data() - window.own.data());
    }
  }
  return std::nullopt;
}

Windows::Located Windows::locate(uint64_t place) const {
  const size_t number = place >> kOffsetBits;
  const uint64_t offset = place & ((uint64_t{1} << kOffsetBits) - 1);
  if (number >= windows_.size() || !windows_[number].mapping) {
    fail(hcommInvalidUsage, "a peer's buffer lies in window {}, which is not registered here",
         number);
  }
  const Window& window = windows_[number];
  return {window.mapping->base() + offset, window.parts.at(offset / window.mapping->stride())};
}

}  // namespace hcomm::transport
