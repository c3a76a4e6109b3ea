// Creates a Communicator: its ranks connect through the bootstrap, and agree on an engine.
#include "core/quote.h"
#include "core/stdio_guard.h"
#include "runtime/communicator.h"
#include "runtime/objects.h"
#include "runtime/tracer.h"
#include "transport/status/join_status.h"

namespace hcomm::runtime {

hcommComm_t Communicator::join(const transport::BootstrapInfo& info, const Config& config,
                               transport::BootstrapTimeout timeout) {
  timeout.limit = config.timeout;
  // Its ranks have their numbers in the parent until they have joined, and report their waits
  // there.
  if (info.ofParent) return connect(info, config, timeout);

  const CommName name = info.commName(config);
  transport::JoinStatus status(info, name, config.logLevel, config.warnAfter);
  timeout.noteWaiting = [&](std::span<const int> ranks, bool absent) {
    status.noteWaiting(ranks, absent);
  };
  try {
    return connect(info, config, timeout);
  } catch (const Error& error) {
    throw error.within(std::make_shared<const std::string>(name.describe()));
  }
}

hcommComm_t Communicator::connect(const transport::BootstrapInfo& info, const Config& config,
                                  const transport::BootstrapTimeout& timeout) {
  if (config.topology && config.topology->ranks() != info.ranks) {
    fail(hcommInvalidArgument, "the topology in {} is of {} ranks, but the communicator has {}",
         quote(config.topologyPath), config.topology->ranks(), info.ranks);
  }
  const StdioGuard stdio;
  // First, so that a path which cannot be written is refused before the rank joins anyone.
  auto tracer = config.tracePath.empty() ? nullptr : std::make_unique<Tracer>(config, info);
  const auto communicator = std::make_shared<Communicator>(
      transport::Segment::join(info, config, timeout), config, std::move(tracer));
  try {
    communicator->devComm_.errorState.setParentCheck(timeout.check);
    communicator->negotiateEngine();
    communicator->devComm_.errorState.setParentCheck(nullptr);
  } catch (...) {
    const Error error = communicator->devComm_.errorState.setError(currentError());
    if (!info.ofParent) throw Error(error);
    fail(error.result(), "in the new communicator, {}", error.what());
  }
  if (config.topology) communicator->devComm_.linkChecker.enforce(*config.topology);
  return communicator->handle_ = Communicators::add(communicator);
}

// Engines reserve CCU resources only here, where every rank is present and may block. If any rank
// is short of them, all fall back to the next engine together, so no later call has to negotiate.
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
    if (!planner_) installEngines(EngineKind::kAicpu, {});
    ccu = engines::makeEngines(kind, devComm_, config_.ccu);
    // The ranks must also agree on which calls go to AICPU_TS, as engines split them differently.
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
  installEngines(kind, std::move(ccu));
  latest_.set({});

  streamedFrom_ = planner_->tuning().streamedFrom;
  const ops::Machine& machine = planner_->tuning().machine;
  if (config_.tuning && machine.measured.ranks == 0) {
    log_.write(LogLevel::kInfo,
               fmt::format("HCOMM_TUNING is for {} ranks on one host, and so is not used here",
                           config_.tuning->ranks));
  }
  log_.write(LogLevel::kInfo,
             fmt::format("one of {} ranks, on {}; ranks outnumber cores: {}; single copies pay: {}",
                         self_.ranks, nameOf(kind),
                         machine.oversubscribed || devComm_.segment->agreedConfig().style.throttled,
                         machine.singleCopy && machine.singleCopyPays));
}

// `granted` is empty unless `kind` is a CCU engine.
void Communicator::installEngines(EngineKind kind, engines::EnginePair granted) {
  const EngineKind forTasks = std::min(kind, EngineKind::kAicpu);
  engines::EnginePair tasks = engines::makeEngines(forTasks, devComm_);
  const EngineKind forCopies = granted ? kind : forTasks;
  std::unique_ptr<engines::Engine> copies = std::move((granted ? granted : tasks).second);

  Planner::Engines engines;
  if (granted) engines[static_cast<size_t>(kind)] = std::move(granted.first);
  engines[static_cast<size_t>(forTasks)] = std::move(tasks.first);
  planner_ = std::make_unique<Planner>(devComm_, log_, config_, EngineChoice{kind, handOffAbove_},
                                       std::move(engines));
  p2p_.open(forCopies, std::move(copies), planner_->tuning(), config_.algorithm);
}

}  // namespace hcomm::runtime
