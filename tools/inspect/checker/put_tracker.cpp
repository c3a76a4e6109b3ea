#include "checker/put_tracker.h"

#include <fmt/core.h>

#include <algorithm>

namespace hcomm::inspect {
namespace {

void raiseTick(Ticks& ticks, size_t timeline, uint32_t tick) {
  if (ticks.size() <= timeline) ticks.resize(timeline + 1);
  ticks[timeline] = std::max(ticks[timeline], tick);
}

}  // namespace

PutTracker::PutActors PutTracker::put(const Actor& sender, int peer) {
  const Connection fresh{static_cast<uint32_t>(firstTimeline_ + 2 * connections_.size())};
  Connection& connection =
      connections_.try_emplace({sender.clock.timeline, peer}, fresh).first->second;
  connection.latest = sender.site;
  ++connection.issued;
  Actor reader = sender;
  reader.clock.timeline = connection.reader;
  raiseTick(reader.clock.ticks, connection.reader + 1, connection.issued);
  raiseTick(reader.clock.ticks, connection.reader, connection.issued);
  Actor writer = reader;
  ++writer.clock.timeline;
  return {std::move(reader), std::move(writer)};
}

Ticks PutTracker::sendFlag(const Actor& sender, int peer) {
  Ticks ticks = sender.clock.ticks;
  const auto found = connections_.find({sender.clock.timeline, peer});
  if (found == connections_.end()) return ticks;
  Connection& connection = found->second;
  connection.flagged = connection.issued;
  raiseTick(ticks, connection.reader + 1, connection.flagged);
  raiseTick(ticks, connection.reader, connection.flagged);
  return ticks;
}

void PutTracker::drain(Actor& sender, int peer) const {
  const auto found = connections_.find({sender.clock.timeline, peer});
  if (found == connections_.end()) return;
  raiseTick(sender.clock.ticks, found->second.reader, found->second.flagged);
}

void PutTracker::drainAll(Actor& sender) const {
  for (const auto& [ends, connection] : connections_) {
    if (ends.first == sender.clock.timeline) drain(sender, ends.second);
  }
}

void PutTracker::requireFlagged(const Actor& sender) const {
  const uint32_t timeline = sender.clock.timeline;
  const auto end = connections_.lower_bound({timeline + 1, 0});
  for (auto entry = connections_.lower_bound({timeline, 0}); entry != end; ++entry) {
    const auto& [ends, connection] = *entry;
    if (connection.flagged == connection.issued) continue;
    throw Fault{
        FaultKind::kUntold,
        {connection.latest, sender.site},
        {},
        fmt::format("rank {} puts to rank {}, but its next {} does not go there", sender.site.rank,
                    ends.second, sender.clock.paired ? "Post" : "Signal")};
  }
}

}  // namespace hcomm::inspect
