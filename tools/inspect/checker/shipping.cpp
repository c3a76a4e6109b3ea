#include "checker/shipping.h"

#include <fmt/core.h>

#include <algorithm>

namespace hcomm::inspect {
namespace {

void raiseTick(Ticks& ticks, size_t strand, uint32_t tick) {
  if (ticks.size() <= strand) ticks.resize(strand + 1);
  ticks[strand] = std::max(ticks[strand], tick);
}

}  // namespace

Shipping::Courier Shipping::ship(const Actor& shipper, int peer) {
  const Route fresh{static_cast<uint32_t>(firstStrand_ + 2 * routes_.size())};
  Route& route = routes_.try_emplace({shipper.clock.strand, peer}, fresh).first->second;
  route.latest = shipper.site;
  ++route.shipped;
  Actor reader = shipper;
  reader.clock.strand = route.reader;
  raiseTick(reader.clock.ticks, route.reader + 1, route.shipped);
  raiseTick(reader.clock.ticks, route.reader, route.shipped);
  Actor writer = reader;
  ++writer.clock.strand;
  return {std::move(reader), std::move(writer)};
}

Ticks Shipping::forward(const Actor& shipper, int peer) {
  Ticks ticks = shipper.clock.ticks;
  const auto found = routes_.find({shipper.clock.strand, peer});
  if (found == routes_.end()) return ticks;
  Route& route = found->second;
  route.forwarded = route.shipped;
  raiseTick(ticks, route.reader + 1, route.forwarded);
  raiseTick(ticks, route.reader, route.forwarded);
  return ticks;
}

void Shipping::drain(Actor& shipper, int peer) const {
  const auto found = routes_.find({shipper.clock.strand, peer});
  if (found == routes_.end()) return;
  raiseTick(shipper.clock.ticks, found->second.reader, found->second.forwarded);
}

void Shipping::drainAll(Actor& shipper) const {
  for (const auto& [ends, route] : routes_) {
    if (ends.first == shipper.clock.strand) drain(shipper, ends.second);
  }
}

void Shipping::requireForwarded(const Actor& shipper) const {
  const uint32_t strand = shipper.clock.strand;
  const auto end = routes_.lower_bound({strand + 1, 0});
  for (auto entry = routes_.lower_bound({strand, 0}); entry != end; ++entry) {
    const auto& [ends, route] = *entry;
    if (route.forwarded == route.shipped) continue;
    throw Fault{
        FaultKind::kUntold,
        {route.latest, shipper.site},
        {},
        fmt::format("rank {} ships to rank {}, but its next {} does not go there",
                    shipper.site.rank, ends.second, shipper.clock.paired ? "Post" : "Signal")};
  }
}

}  // namespace hcomm::inspect
