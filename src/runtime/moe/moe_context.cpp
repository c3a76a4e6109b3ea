#include "runtime/moe/moe_context.h"

namespace hcomm::runtime {
namespace {

// Detours are ordered with the collectives. So a peer that has opened a later collective without
// setting its pair flag has skipped this detour.
std::optional<Error> skippedDetourError(const transport::Segment& segment, int peer) {
  const auto collectivesOf = [&](int rank) {
    return segment.rankState(rank).recorder.collectives();
  };
  if (collectivesOf(peer) <= collectivesOf(segment.rank())) return std::nullopt;
  return Error(hcommInvalidUsage,
               fmt::format("the ranks disagree: rank {} is in a detour that rank {} has left out; "
                           "{}; {}",
                           segment.rank(), peer, segment.recentCalls(segment.rank()),
                           segment.recentCalls(peer)));
}

}  // namespace

MoeContext::MoeContext(device::DeviceComm& devComm)
    : runner(devComm.collective),
      detours(devComm.segment->layout().relays(), devComm.segment->rank(),
              devComm.segment->ranks()),
      pairFlags(*devComm.segment, devComm.errorState,
                {devComm.segment->at(devComm.segment->layout().firstRelay()),
                 devComm.segment->layout().relays().totalBytes()},
                [&devComm](int peer) { return skippedDetourError(*devComm.segment, peer); }) {}

}  // namespace hcomm::runtime
