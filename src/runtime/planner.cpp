#include "runtime/planner.h"

namespace hcomm::runtime {
namespace {

// An irregular kernel has code for each peer, and beyond this would fill instruction space.
constexpr int kMostRanksInIrregularKernel = 128;

ops::Machine machineOf(const transport::Segment& segment, EngineKind kind) {
  const transport::Terms& terms = segment.terms();
  return {.ranks = segment.ranks(),
          .privateCacheBytes = terms.privateCacheBytes,
          .sharedCacheBytes = terms.sharedCacheBytes,
          .stageBytes = segment.layout().stageBytes(),
          .crowded = terms.style.crowded,
          // CCU_MS would need a system call for every 4 KiB buffer.
          .singleCopy = terms.singleCopy && kind != EngineKind::kCcuMs,
          .singleCopyPays = terms.singleCopyPays,
          .hosts = segment.hosts()};
}

}  // namespace

plan::Launch unboundLaunch(const plan::Plan& plan, Signature signature, const ops::Choice& choice) {
  plan::Launch launch{&plan, signature.runBy(choice.recipe.signature.algorithm())};
  launch.arguments[plan::kBytes] = choice.bytes;
  launch.arguments[plan::kStride] = choice.stride;
  launch.arguments[plan::kTotal] = choice.total;
  launch.stageBytes = plan.staging.bytesFor(plan.divisible ? choice.bytes : UINT64_MAX);
  launch.gauges = choice.dependsOnDistance;
  return launch;
}

Planner::Planner(device::Lane& lane, const Log& log, std::optional<Algorithm> forced,
                 EngineChoice choice, Engines engines)
    : lane_(lane),
      log_(log),
      forced_(forced),
      choice_(choice),
      tuning_(machineOf(*lane.segment, choice.agreed)),
      windowsMatterFrom_(forced ? 0 : tuning_.windowsMatterFrom()),
      engines_(std::move(engines)) {}

Prepared Planner::prepareUncached(const Call& call, Algorithm first) {
  Places places;
  Prepared prepared = prepareAfresh(shapeOf(call, places), first);
  bindBuffers(prepared.launch, prepared.route.algorithm, call, places);
  return prepared;
}

void Planner::findInWindows(const Call& call, ops::Shape& shape, Places& places) const {
  const transport::Windows& windows = lane_.windows;

  const std::optional<uint64_t> input = windows.placeOf(call.input);
  const std::optional<uint64_t> output = windows.placeOf(call.output);
  // A buffer that this rank doesn't need goes with its other one.
  shape.inputInWindow = input || (call.input.empty() && output);
  shape.outputInWindow = output || (call.output.empty() && input);
  shape.farApart = shape.inputInWindow && lane_.rounds.distance().isFar();
  places = {input.value_or(0), output.value_or(0)};
}

Prepared Planner::prepareAfresh(const ops::Shape& shape, Algorithm first) {
  const ops::Choice choice = ops::choose(shape, tuning_, forced_, first);
  const EngineChoice::Verdict verdict = choice_.forCall(shape, tuning_.machine.ranks);
  const Route route{verdict.engine, choice.recipe.signature.algorithm()};

  const std::lock_guard guard(mutex_);
  auto found = plans_.find(choice.recipe);
  if (found == plans_.end()) {
    found =
        plans_.emplace(choice.recipe, ops::makePlan(choice.recipe, lane_.segment->rank(), tuning_))
            .first;
    log_.write(LogLevel::kTrace, fmt::format("{} runs {} on {}", shape.signature.describe(),
                                             nameOf(route.algorithm), nameOf(route.engine)));
  }
  if (verdict.fallback != nullptr && loggedFallbacks_.insert(verdict.fallback).second) {
    log_.write(
        LogLevel::kWarn,
        fmt::format("using {} instead of {} for {} and the like, because {}", nameOf(route.engine),
                    nameOf(choice_.agreed), shape.signature.describe(), verdict.fallback));
  }
  return {shape, route, engine(route.engine),
          unboundLaunch(found->second, shape.signature, choice)};
}

// AUTO's table has one row: on a software device, replaying cached tasks does the least work per
// call and per byte, and measures fastest or level at every size.
EngineChoice::Verdict EngineChoice::forCall(const ops::Shape& shape, int ranks) const {
  if (agreed <= EngineKind::kAicpu) return {agreed};
  if (agreed == EngineKind::kAuto) return {EngineKind::kAicpu};
  const Traffic traffic = trafficOf(shape.signature.collective());
  if (traffic.irregular && ranks > kMostRanksInIrregularKernel) {
    return {EngineKind::kAicpu, "its CCU kernel would be too long"};
  }
  if (agreed == EngineKind::kCcuSched && traffic.reduces && shape.bytes > handOffAbove) {
    return {EngineKind::kAicpu, "it is larger than HCOMM_CCU_HANDOFF"};
  }
  return {agreed};
}

}  // namespace hcomm::runtime
