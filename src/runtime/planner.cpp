#include "runtime/planner.h"

#include "core/processor.h"

namespace hcomm::runtime {
namespace {

// An irregular kernel has code for each peer, and beyond this would fill instruction space.
constexpr int kMostRanksInIrregularKernel = 128;

ops::Machine machineOf(const transport::Segment& segment, EngineKind kind,
                       const SelectionTable* table) {
  const bool applies =
      table != nullptr && table->ranks == segment.ranks() && !segment.hosts().several();
  const transport::AgreedConfig& agreed = segment.agreedConfig();
  return {.ranks = segment.ranks(),
          .privateCacheBytes = agreed.privateCacheBytes,
          .sharedCacheBytes = agreed.sharedCacheBytes,
          .stageBytes = segment.layout().stageBytes(),
          .oversubscribed = agreed.style.oversubscribed && !agreed.assumesOwnCores,
          // CCU_MS would need a system call for every 4 KiB buffer.
          .singleCopy = agreed.singleCopy && kind != EngineKind::kCcuMs,
          .singleCopyPays = agreed.singleCopyPays,
          .hosts = segment.hosts(),
          .locality = agreed.locality,
          .threads = agreed.threads,
          .measured = applies ? *table : SelectionTable(),
          .socketWideCache = hasSocketWideCache()};
}

}  // namespace

plan::Launch unboundLaunch(const plan::Plan& plan, Signature signature, const ops::Choice& choice) {
  plan::Launch launch{&plan, signature.runBy(choice.planKey.signature.algorithm())};
  launch.arguments[plan::kBytes] = choice.bytes;
  launch.arguments[plan::kStride] = choice.stride;
  launch.arguments[plan::kTotal] = choice.total;
  launch.stageBytes = plan.staging.bytesFor(plan.divisible ? choice.bytes : UINT64_MAX);
  launch.inLockstep =
      !plan::isOneWay(plan.stages) && launch.stageBytes <= ops::Tuning::kMostLockstepBytes;
  launch.samplesDistance = choice.dependsOnDistance;
  return launch;
}

Planner::Planner(device::DeviceComm& devComm, const Log& log, const Config& config,
                 EngineChoice choice, Engines engines)
    : devComm_(devComm),
      log_(log),
      forced_(config.algorithm),
      choice_(choice),
      tuning_(machineOf(*devComm.segment, choice.agreed, config.tuning.get())),
      windowsMatterFrom_(forced_ ? 0 : tuning_.windowsMatterFrom()),
      engines_(std::move(engines)) {}

Prepared Planner::prepareUncached(const Call& call, Algorithm first) {
  WindowOffsets offsets;
  Prepared prepared = prepareAfresh(shapeOf(call, offsets), first);
  bindBuffers(prepared.launch, prepared.selected.algorithm, call, offsets);
  return prepared;
}

void Planner::findInWindows(const Call& call, ops::Shape& shape, WindowOffsets& offsets) const {
  const transport::Windows& windows = devComm_.windows;
  const std::optional<uint64_t> input = windows.windowOffsetOf(call.input);
  const std::optional<uint64_t> output = windows.windowOffsetOf(call.output);
  // A buffer that this rank doesn't need counts as in a window if its other buffer is.
  shape.inputInWindow = input || (call.input.empty() && output);
  shape.outputInWindow = output || (call.output.empty() && input);
  offsets = {input.value_or(0), output.value_or(0)};
}

Prepared Planner::prepareAfresh(const ops::Shape& shape, Algorithm first) {
  const ops::Choice choice = ops::choose(shape, tuning_, forced_, first);
  const EngineChoice::Decision decision = choice_.forCall(shape, tuning_.machine.ranks);
  const EngineAndAlgorithm selected{decision.engine, choice.planKey.signature.algorithm()};

  const std::lock_guard guard(mutex_);
  auto found = plans_.find(choice.planKey);
  if (found == plans_.end()) {
    found = plans_
                .emplace(choice.planKey,
                         ops::makePlan(choice.planKey, devComm_.segment->rank(), tuning_))
                .first;
    log_.write(LogLevel::kTrace, fmt::format("{} runs {} on {}", shape.signature.describe(),
                                             nameOf(selected.algorithm), nameOf(selected.engine)));
  }
  if (decision.fallback != nullptr && loggedFallbacks_.insert(decision.fallback).second) {
    log_.write(LogLevel::kWarn,
               fmt::format("using {} instead of {} for {} and the like, because {}",
                           nameOf(selected.engine), nameOf(choice_.agreed),
                           shape.signature.describe(), decision.fallback));
  }
  return {shape, selected, engine(selected.engine),
          unboundLaunch(found->second, shape.signature, choice)};
}

// AUTO always picks AICPU_TS: on a software device, replaying cached tasks does the least work per
// call and per byte, and measures fastest or level at every size.
EngineChoice::Decision EngineChoice::forCall(const ops::Shape& shape, int ranks) const {
  if (agreed <= EngineKind::kAicpu) return {agreed};
  if (agreed == EngineKind::kAuto) return {EngineKind::kAicpu};
  const CollectiveTraits traits = traitsOf(shape.signature.collective());
  if (traits.irregular && ranks > kMostRanksInIrregularKernel) {
    return {EngineKind::kAicpu, "its CCU kernel would be too long"};
  }
  if (agreed == EngineKind::kCcuSched && traits.reduces && shape.bytes > handOffAbove) {
    return {EngineKind::kAicpu, "it is larger than HCOMM_CCU_HANDOFF"};
  }
  return {agreed};
}

}  // namespace hcomm::runtime
