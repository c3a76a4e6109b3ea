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

std::shared_ptr<LaunchBuilder> fullyLinkedBuilder(const Cluster& cluster, Collective collective) {
  const int ranks = cluster.topology.ranks();
  requireLinks(cluster.topology, Topology::complete(ranks), collective);
  return std::make_shared<LaunchBuilder>(ranks, cluster.stagingBytes);
}

std::vector<Call> only(Call call) {
  std::vector<Call> calls;
  calls.push_back(std::move(call));
  return calls;
}

}  // namespace

Workload ordinaryWorkload(const Cluster& cluster, Case given, std::optional<Algorithm> forced) {
  const std::shared_ptr<LaunchBuilder> builder = fullyLinkedBuilder(cluster, given.collective);
  given.algorithm = forced.value_or(builder->defaultAlgorithmFor(given, true));
  if (!builder->make(given)) {
    fail(hcommInvalidArgument, "{} can't run this {}", nameOf(given.algorithm),
         given.traits().name);
  }
  const auto launches = [builder, given](uint64_t count) {
    Case resized = given;
    resized.count = count;
    return only(builder->make(resized).value());
  };
  return {given.describe(),
          {cluster.topology, builder->stageBytes()},
          launches,
          given.count,
          builder->bytesPerIteration(given) / sizeOf(given.type)};
}

Workload detourWorkload(const Cluster& cluster, const DetourCase& given) {
  // Each set of launches is a communicator's first call.
  const auto builders = std::make_shared<std::vector<std::unique_ptr<DetourLaunchBuilder>>>();
  const auto launches = [builders, cluster, given](uint64_t count) {
    DetourCase resized = given;
    resized.count = count;
    builders->push_back(
        std::make_unique<DetourLaunchBuilder>(cluster.topology, cluster.stagingBytes));
    return only(builders->back()->make(resized));
  };
  const DetourLaunchBuilder builder(cluster.topology, cluster.stagingBytes);
  return {given.describe(), builder.system(), launches, given.count,
          builder.pieceBytes(given) / sizeOf(given.type)};
}

Workload afdWorkload(const Cluster& cluster, const ops::AfdShape& shape, bool answered) {
  requireLinks(cluster.topology, AfdLaunchBuilder::leastTopology(shape), Collective::kA2e);
  const auto builder = std::make_shared<AfdLaunchBuilder>(
      shape, cluster.topology, LaunchBuilder(shape.ranks, cluster.stagingBytes).tuning());
  std::vector<uint64_t> tokens(shape.expertRanks, 0);
  tokens.resize(shape.ranks, shape.maxTokens);
  const auto launches = [builder, tokens, answered](uint64_t /*count*/) {
    std::vector<Call> calls = only(builder->a2e(0, tokens));
    if (answered) calls.push_back(builder->e2a(0, tokens));
    return calls;
  };
  return {fmt::format("{}, {}", answered ? "A2e and E2a" : "A2e", describe(shape)),
          builder->system(), launches};
}

Workload routedWorkload(const Cluster& cluster, Collective collective, const RoutedCase& given) {
  const std::shared_ptr<LaunchBuilder> ordinary = fullyLinkedBuilder(cluster, collective);
  const bool out = collective == Collective::kDispatch;
  const uint64_t half = ops::Itinerary::mostHalfBytes(ordinary->tuning());
  if (out && given.format.isQuantised() && given.format.quantised().bytes() > half) {
    fail(hcommInvalidArgument, "a quantised row of {} bytes needs more staging",
         given.format.quantised().bytes());
  }
  const auto launches = [ordinary, builder = std::make_shared<RoutedLaunchBuilder>(*ordinary),
                         given, out](uint64_t /*count*/) {
    return out ? builder->dispatch(given) : builder->combine(given);
  };
  return {fmt::format("{}, {}", trafficOf(collective).name, given.describe()),
          {cluster.topology, ordinary->stageBytes()},
          launches};
}

}  // namespace hcomm::inspect
