#include "runtime/moe/moe_context.h"

namespace hcomm::runtime {
namespace {

// Detours keep their place among the collectives. So a peer that has opened a later collective, and
// has not posted, has left this detour out.
std::optional<Error> overtaking(const transport::Segment& segment, int peer) {
  const auto collectivesOf = [&](int rank) { return segment.member(rank).recorder.collectives(); };
  if (collectivesOf(peer) <= collectivesOf(segment.rank())) return std::nullopt;
  return Error(hcommInvalidUsage,
               fmt::format("the ranks disagree: rank {} is in a detour that rank {} has left out; "
                           "{}; {}",
                           segment.rank(), peer, segment.recentCalls(segment.rank()),
                           segment.recentCalls(peer)));
}

}  // namespace

Workbench::Workbench(device::Lane& lane)
    : runner(lane.collective),
      detours(lane.segment->layout().relays(), lane.segment->rank(), lane.segment->ranks()),
      notices(*lane.segment, lane.health,
              {lane.segment->at(lane.segment->layout().firstRelay()),
               lane.segment->layout().relays().totalBytes()},
              [&lane](int peer) { return overtaking(*lane.segment, peer); }) {}

}  // namespace hcomm::runtime
