#include "model/workload.h"

#include <memory>

#include "core/error.h"

namespace hcomm::inspect {
namespace {

void requireLinks(const Topology& topology, const Topology& needed, Collective collective) {
  for (int a = 0; a < topology.ranks(); ++a) {
    for (int b = a + 1; b < topology.ranks(); ++b) {
      if (!needed.reaches(a, b) || topology.reaches(a, b)) continue;
      fail(hcommInvalidUsage, "{} needs a link between ranks {} and {}, but the topology has none",
           trafficOf(collective).name, a, b);
    }
  }
}

std::shared_ptr<Caller> callerOfRounds(const Cluster& cluster, Collective collective) {
  const int ranks = cluster.topology.ranks();
  requireLinks(cluster.topology, Topology::complete(ranks), collective);
  return std::make_shared<Caller>(ranks, cluster.stagingBytes);
}

std::vector<Call> only(Call call) {
  std::vector<Call> calls;
  calls.push_back(std::move(call));
  return calls;
}

}  // namespace

Workload ordinaryWorkload(const Cluster& cluster, Case given, std::optional<Algorithm> forced) {
  const std::shared_ptr<Caller> caller = callerOfRounds(cluster, given.collective);
  given.algorithm = forced.value_or(caller->usualFor(given, true));
  if (!caller->make(given)) {
    fail(hcommInvalidArgument, "{} can't run this {}", nameOf(given.algorithm),
         given.traffic().name);
  }
  const auto launches = [caller, given](uint64_t count) {
    Case resized = given;
    resized.count = count;
    return only(caller->make(resized).value());
  };
  return {given.describe(),
          {cluster.topology, caller->stageBytes()},
          launches,
          given.count,
          caller->bytesPerTurn(given) / sizeOf(given.type)};
}

Workload detourWorkload(const Cluster& cluster, const DetourCase& given) {
  // Each set of launches is a communicator's first call.
  const auto callers = std::make_shared<std::vector<std::unique_ptr<DetourCaller>>>();
  const auto launches = [callers, cluster, given](uint64_t count) {
    DetourCase resized = given;
    resized.count = count;
    callers->push_back(std::make_unique<DetourCaller>(cluster.topology, cluster.stagingBytes));
    return only(callers->back()->make(resized));
  };
  const DetourCaller caller(cluster.topology, cluster.stagingBytes);
  return {given.describe(), caller.fabric(), launches, given.count,
          caller.pieceBytes(given) / sizeOf(given.type)};
}

Workload afdWorkload(const Cluster& cluster, const ops::AfdShape& shape, bool answered) {
  requireLinks(cluster.topology, AfdCaller::leastTopology(shape), Collective::kA2e);
  const auto caller = std::make_shared<AfdCaller>(
      shape, cluster.topology, Caller(shape.ranks, cluster.stagingBytes).tuning());
  std::vector<uint64_t> tokens(shape.expertRanks, 0);
  tokens.resize(shape.ranks, shape.maxTokens);
  const auto launches = [caller, tokens, answered](uint64_t /*count*/) {
    std::vector<Call> calls = only(caller->a2e(0, tokens));
    if (answered) calls.push_back(caller->e2a(0, tokens));
    return calls;
  };
  return {fmt::format("{}, {}", answered ? "A2e and E2a" : "A2e", describe(shape)),
          caller->fabric(), launches};
}

Workload routedWorkload(const Cluster& cluster, Collective collective, const RoutedCase& given) {
  const std::shared_ptr<Caller> ordinary = callerOfRounds(cluster, collective);
  const bool out = collective == Collective::kDispatch;
  const uint64_t half = ops::Itinerary::mostHalfBytes(ordinary->tuning());
  if (out && given.format.isQuantised() && given.format.quantised().bytes() > half) {
    fail(hcommInvalidArgument, "a quantised row of {} bytes needs more staging",
         given.format.quantised().bytes());
  }
  const auto launches = [ordinary, caller = std::make_shared<RoutedCaller>(*ordinary), given,
                         out](uint64_t /*count*/) {
    return out ? caller->dispatch(given) : caller->combine(given);
  };
  return {fmt::format("{}, {}", trafficOf(collective).name, given.describe()),
          {cluster.topology, ordinary->stageBytes()},
          launches};
}

}  // namespace hcomm::inspect
