#include "model/prediction.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "device/ccu/isa.h"
#include "engines/expander.h"
#include "model/network.h"
#include "model/simulation.h"
#include "runtime/planner.h"

namespace hcomm::inspect {
namespace {

// All the figures that grow with the count.
struct Figures {
  SimulationResult inOnePass, throughScratch;
  uint64_t hostDoorbells = 0, tasks = 0;
};

void forEachLaunch(std::span<const Call> calls, int rank,
                   const std::function<void(const plan::Launch&)>& body) {
  for (const Call& call : calls) {
    if (call[rank].launch.plan != nullptr) body(call[rank].launch);
  }
}

Figures figuresOf(std::span<const Call> calls, const SystemModel& system, const Costs& costs) {
  Figures figures{simulate(calls, system, costs, Folding::kInOnePass)};
  figures.throughScratch = figures.inOnePass.folds
                               ? simulate(calls, system, costs, Folding::kThroughScratch)
                               : figures.inOnePass;

  // The HOST engine rings one doorbell for each batch of tasks from its expander.
  const transport::Layout layout(system.ranks(), 2 * system.stageBytes);
  device::TaskList list;
  for (int rank = 0; rank < system.ranks(); ++rank) {
    uint64_t doorbells = 0;
    uint64_t tasks = 0;
    forEachLaunch(calls, rank, [&](const plan::Launch& launch) {
      for (engines::Expander expander(launch, layout); expander.next(list); list.clear()) {
        ++doorbells;
        tasks += list.tasks.size();
      }
    });
    figures.hostDoorbells = std::max(figures.hostDoorbells, doorbells);
    figures.tasks = std::max(figures.tasks, tasks);
  }
  return figures;
}

// Extrapolates linearly: returns `second` plus `times` the difference between `second` and `first`.
Figures extrapolate(const Figures& first, Figures second, double times) {
  const auto extend = [&](uint64_t before, uint64_t& value) {
    value += std::llround(static_cast<double>(value - before) * times);
  };
  extend(first.hostDoorbells, second.hostDoorbells);
  extend(first.tasks, second.tasks);
  for (const auto which : {&Figures::inOnePass, &Figures::throughScratch}) {
    const SimulationResult& before = first.*which;
    SimulationResult& result = second.*which;
    result.seconds += (result.seconds - before.seconds) * times;
    for (const auto list : {&SimulationResult::linkBytes, &SimulationResult::movedBytes}) {
      for (size_t index = 0; index < (result.*list).size(); ++index) {
        extend((before.*list)[index], (result.*list)[index]);
      }
    }
  }
  return second;
}

// The samples are two iterations apart, because successive iterations use different halves of the
// staging area.
std::optional<Figures> extrapolateIfLong(const Workload& workload, const Costs& costs,
                                         uint64_t exactSteps) {
  if (workload.countPerIteration == 0 || workload.count <= 6 * workload.countPerIteration)
    return {};
  const auto after = [&](uint64_t iterations) {
    return figuresOf(workload.launches(iterations * workload.countPerIteration), workload.system,
                     costs);
  };
  const double iterations = static_cast<double>(workload.count) / workload.countPerIteration;
  const Figures first = after(2);
  if (iterations / 2 * first.inOnePass.steps <= static_cast<double>(exactSteps)) return {};
  return extrapolate(first, after(4), (iterations - 4) / 2);
}

// Counts the doorbells of any engine but HOST. Returns nothing if the library would not run these
// launches on that engine.
std::optional<uint64_t> doorbellsOf(std::span<const Call> calls, int ranks, EngineKind engine) {
  const bool isCcu = engine >= EngineKind::kCcuSched;
  bool runs = true;
  uint64_t most = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    uint64_t doorbells = 0;
    forEachLaunch(calls, rank, [&](const plan::Launch& launch) {
      const uint64_t cut = isCcu && launch.plan->divisible ? launch.arguments[plan::kBytes] : 0;
      doorbells += std::max<uint64_t>(ceilDiv(cut, ccu::kLongestTransfer), 1);
      runs &= runtime::EngineChoice{engine}.forCall({launch.signature}, ranks).engine == engine;
      runs &=
          engine != EngineKind::kCcuMs || launch.signature.algorithm() != Algorithm::kSingleCopy;
    });
    most = std::max(most, doorbells);
  }
  return runs ? std::optional(most) : std::nullopt;
}

std::vector<LinkLoad> loadsOf(const SimulationResult& result, const Topology& topology,
                              const Costs& costs) {
  const Network network(topology, costs);
  std::vector<LinkLoad> loads;
  for (int from = 0; from < topology.ranks(); ++from) {
    for (int to = 0; to < topology.ranks(); ++to) {
      const uint64_t bytes = result.linkBytes[from * topology.ranks() + to];
      if (bytes != 0) loads.push_back({from, to, bytes, bytes / network.bytesPerSecond(from, to)});
    }
  }
  std::ranges::stable_sort(loads, std::greater(), &LinkLoad::seconds);
  return loads;
}

}  // namespace

const EngineFigures& Prediction::on(EngineKind engine) const {
  return engines.at(std::ranges::find(engines, engine, &EngineFigures::engine) - engines.begin());
}

Prediction predict(const Workload& workload, const Costs& costs, uint64_t exactSteps) {
  const SystemModel& system = workload.system;
  const std::optional<Figures> extrapolated = extrapolateIfLong(workload, costs, exactSteps);
  const std::vector<Call> calls = workload.launches(workload.count);
  const Figures figures = extrapolated ? *extrapolated : figuresOf(calls, system, costs);

  Prediction prediction{.links = loadsOf(figures.inOnePass, system.topology, costs),
                        .extrapolated = extrapolated.has_value()};
  for (const EngineKind engine : {EngineKind::kHost, EngineKind::kAicpuUncached, EngineKind::kAicpu,
                                  EngineKind::kCcuSched, EngineKind::kCcuMs}) {
    const std::optional<uint64_t> doorbells = engine == EngineKind::kHost
                                                  ? figures.hostDoorbells
                                                  : doorbellsOf(calls, system.ranks(), engine);
    if (!doorbells) continue;
    const uint64_t tasks = engine < EngineKind::kAicpu ? figures.tasks : 0;
    const SimulationResult& result =
        engine == EngineKind::kCcuSched ? figures.throughScratch : figures.inOnePass;
    prediction.engines.push_back(
        {engine, *doorbells, tasks, std::ranges::max(result.movedBytes),
         *doorbells * costs.doorbellSeconds + tasks * costs.expansionSeconds, result.seconds});
  }
  return prediction;
}

}  // namespace hcomm::inspect
