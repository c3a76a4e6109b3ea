// How a Communicator comes to be: its ranks meet, and agree on an engine.
#include "core/quote.h"
#include "core/stdio_guard.h"
#include "runtime/communicator.h"
#include "runtime/objects.h"
#include "runtime/tracer.h"

namespace hcomm::runtime {

hcommComm_t Communicator::join(const transport::BootstrapInfo& bootstrapInfo, const Config& config,
                               transport::BootstrapTimeout bootstrapTimeout) {
  bootstrapTimeout.timeoutSeconds = config.timeoutSeconds;
  if (config.topology && config.topology->ranks() != bootstrapInfo.ranks) {
    fail(hcommInvalidArgument, "the topology in {} is of {} ranks, but the communicator has {}",
         quote(config.topologyPath), config.topology->ranks(), bootstrapInfo.ranks);
  }
  const StdioGuard stdio;
  // First, so that a path which cannot be written is refused before the rank joins anyone.
  auto tracer =
      config.tracePath.empty() ? nullptr : std::make_unique<Tracer>(config, bootstrapInfo);
  const auto communicator = std::make_shared<Communicator>(
      transport::Segment::join(bootstrapInfo, config, bootstrapTimeout), config, std::move(tracer));
  try {
    communicator->devComm_.errorState.setParentCheck(bootstrapTimeout.check);
    communicator->negotiateEngine();
    communicator->devComm_.errorState.setParentCheck(nullptr);
  } catch (...) {
    const Error firstError = communicator->devComm_.errorState.setError(currentError());
    if (!bootstrapInfo.ofParent) throw Error(firstError);
    fail(firstError.result(), "in the new communicator, {}", firstError.what());
  }
  if (config.topology) communicator->devComm_.linkChecker.enforce(*config.topology);
  return communicator->handle_ = Communicators::add(communicator);
}

// The only shortage of CCU resources comes here, where every rank is present and may block. So the
// ranks step down the ladder together, and no call ever negotiates.
void Communicator::negotiateEngine() {
  constexpr uint64_t kGranted = 0x5a5a5a5a;
  EngineKind kind = devComm_.segment->agreedConfig().engine;
  if (config_.engine != kind && config_.engine != EngineKind::kAuto) {
    log_.write(LogLevel::kWarn,
               fmt::format("using {} instead of {}, because another rank asked for it",
                           nameOf(kind), nameOf(config_.engine)));
  }
  engines::EnginePair ccu;
  while (kind == EngineKind::kCcuMs || kind == EngineKind::kCcuSched) {
    if (!planner_) adopt(EngineKind::kAicpu, {});
    ccu = engines::makeEngines(kind, devComm_, config_.ccu);
    // The ranks must also hand off the same calls, as the engines cut the largest differently.
    std::array<uint64_t, 2> least{ccu ? kGranted : 0, config_.ccu.handOffAbove};
    Call call = regularCall<Collective::kAllReduce>(
        {least.data(), least.data(), least.size(), hcommUint64}, self_);
    operators_.apply(hcommMin, call);
    run(call);
    handOffAbove_ = least[1];
    if (least[0] == kGranted) break;
    const auto lower = static_cast<EngineKind>(static_cast<int>(kind) - 1);
    log_.write(LogLevel::kWarn,
               fmt::format("using {} instead of {}, because {} is short of CCU resources{}{}",
                           nameOf(lower), nameOf(kind), ccu ? "another rank" : "this rank",
                           ccu ? "" : ": ", ccu.shortage));
    ccu = {};
    kind = lower;
  }
  adopt(kind, std::move(ccu));
  latest_.set({});

  streamedFrom_ = planner_->tuning().streamedFrom;
  const ops::Machine& machine = planner_->tuning().machine;
  log_.write(LogLevel::kInfo,
             fmt::format("one of {} ranks, on {}; ranks outnumber cores: {}; single copies: {}",
                         self_.ranks, nameOf(kind),
                         machine.oversubscribed || devComm_.segment->agreedConfig().style.throttled,
                         machine.singleCopy && machine.singleCopyPays));
}

// `granted` is empty unless `kind` is a CCU engine.
void Communicator::adopt(EngineKind kind, engines::EnginePair granted) {
  const EngineKind forTasks = std::min(kind, EngineKind::kAicpu);
  engines::EnginePair tasks = engines::makeEngines(forTasks, devComm_);
  const EngineKind forCopies = granted ? kind : forTasks;
  std::unique_ptr<engines::Engine> copies = std::move((granted ? granted : tasks).second);

  Planner::Engines engines;
  if (granted) engines[static_cast<size_t>(kind)] = std::move(granted.first);
  engines[static_cast<size_t>(forTasks)] = std::move(tasks.first);
  planner_ = std::make_unique<Planner>(devComm_, log_, config_.algorithm,
                                       EngineChoice{kind, handOffAbove_}, std::move(engines));
  p2p_.open(forCopies, std::move(copies), planner_->tuning(), config_.algorithm);
}

}  // namespace hcomm::runtime
