#include "runtime/moe/moe_context.h"

namespace hcomm::runtime {
namespace {

// Detours keep their place among the collectives. So a peer that has opened a later collective, and
// has not posted, has left this detour out.
std::optional<Error> overtaking(const transport::Segment& segment, int peer) {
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
                [&devComm](int peer) { return overtaking(*devComm.segment, peer); }) {}

}  // namespace hcomm::runtime
