#include "api/communicator.h"

#include "api/ccu/coprocessor.h"
#include "api/moe/workbench.h"
#include "api/objects.h"
#include "api/tracer.h"
#include "core/quote.h"
#include "device/scheduler.h"

namespace hcomm::api {

hcommComm_t Communicator::join(const transport::Seat& seat, const Config& config,
                               transport::Patience patience) {
  patience.timeoutSeconds = config.timeoutSeconds;
  if (config.topology && config.topology->ranks() != seat.ranks) {
    fail(hcommInvalidArgument, "the topology in {} is of {} ranks, but the communicator has {}",
         quote(config.topologyPath), config.topology->ranks(), seat.ranks);
  }
  // First, so that a path which cannot be written is refused before the rank joins anyone.
  auto tracer = config.tracePath.empty() ? nullptr : std::make_unique<Tracer>(config, seat);
  const auto communicator = std::make_shared<Communicator>(
      transport::Segment::join(seat, config, patience), config, std::move(tracer));
  communicator->negotiateEngine();
  if (config.topology) communicator->lane_.enforce(*config.topology);
  return communicator->handle_ = Communicators::add(communicator);
}

Communicator::Communicator(std::unique_ptr<transport::Segment> segment, const Config& config,
                           std::unique_ptr<Tracer> tracer)
    : config_(config),
      self_{segment->rank(), segment->ranks()},
      log_(config.logLevel, self_.rank),
      tracer_(std::move(tracer)),
      lane_(std::move(segment), log_, config.timeoutSeconds),
      coprocessor_(std::make_unique<Coprocessor>(lane_, tracer_ ? &tracer_->file() : nullptr)) {
  if (tracer_) tracer_->attach(lane_);
}

Communicator::~Communicator() = default;

Workbench& Communicator::workbench() {
  if (!workbench_) workbench_ = std::make_unique<Workbench>(lane_);
  return *workbench_;
}

uint64_t Communicator::counter(Counter counter) const {
  transport::Network* network = lane_.segment->network();
  if (counter == Counter::kNetworkBytes && network != nullptr) return network->bytesSent();
  return lane_.collective[counter] + lane_.pairwise[counter] + issuing_[counter] +
         coprocessor_->counters()[counter];
}

void Communicator::requireOneHost(const char* what) const {
  if (!lane_.segment->hosts().several()) return;
  fail(hcommInvalidArgument,
       "{} needs shared memory, but the communicator spans {} hosts; split it by hcommCommGetHost",
       what, lane_.segment->hosts().count());
}

void Communicator::requireLink(int peer) {
  try {
    lane_.links.require(peer);
  } catch (const Error& error) {
    throw lane_.health.stick(error);
  }
}

void Communicator::close() {
  lane_.health.close();
  quiesce();
  lane_.segment->leave();
  coprocessor_->close();
  planner_.reset();
  lane_.windows.clear();
  for (const hcommWindow_t window : windows_) Windows::Held(window).remove();
}

void Communicator::quiesce() {
  lane_.quiesce();
  courier_.close();
  coprocessor_->quiesce();
}

// The only shortage of CCU resources comes here, where every rank is present and may block. So the
// ranks step down the ladder together, and no call ever negotiates.
void Communicator::negotiateEngine() {
  constexpr uint64_t kGranted = 0x5a5a5a5a;
  EngineKind kind = lane_.segment->terms().engine;
  if (config_.engine != kind && config_.engine != EngineKind::kAuto) {
    log_.write(LogLevel::kWarn,
               fmt::format("using {} instead of {}, because another rank asked for it",
                           nameOf(kind), nameOf(config_.engine)));
  }
  engines::EnginePair ccu;
  while (kind == EngineKind::kCcuMs || kind == EngineKind::kCcuSched) {
    if (!planner_) adopt(EngineKind::kAicpu, {});
    ccu = engines::makeEngines(kind, lane_, config_.ccu);
    // The ranks must also hand off the same calls, as the engines cut the largest differently.
    std::array<uint64_t, 2> least{ccu ? kGranted : 0, config_.ccu.handOffAbove};
    run(regularCall<Collective::kAllReduce>(
        {least.data(), least.data(), least.size(), hcommUint64, 0, ReduceOp::kMin}, self_));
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
                         self_.ranks, nameOf(kind), machine.crowded,
                         machine.singleCopy && machine.singleCopyPays));
}

// `granted` is empty unless `kind` is a CCU engine.
void Communicator::adopt(EngineKind kind, engines::EnginePair granted) {
  const EngineKind forTasks = std::min(kind, EngineKind::kAicpu);
  engines::EnginePair tasks = engines::makeEngines(forTasks, lane_);
  const EngineKind forCopies = granted ? kind : forTasks;
  std::unique_ptr<engines::Engine> copies = std::move((granted ? granted : tasks).copies);

  Planner::Engines engines;
  if (granted) engines[static_cast<size_t>(kind)] = std::move(granted.collectives);
  engines[static_cast<size_t>(forTasks)] = std::move(tasks.collectives);
  planner_ = std::make_unique<Planner>(lane_, log_, config_.algorithm,
                                       EngineChoice{kind, handOffAbove_}, std::move(engines));
  courier_.open(forCopies, std::move(copies), planner_->tuning(), config_.algorithm);
}

Prepared Communicator::prepareRestart(const Call& call) {
  lane_.collective.add(Counter::kRetries);
  return planner_->prepareRestart(call, lane_.rounds.restartWith().value());
}

Route Communicator::restart(const Call& call) {
  for (;;) {
    const Prepared prepared = prepareRestart(call);
    prepared.engine->submit(prepared.launch, inlineQueue_);
    if (!lane_.rounds.restartWith()) return prepared.route;
  }
}

void Communicator::trace(const Call& call, std::string_view engine,
                         std::string_view algorithm) const {
  lane_.collective.track->call({call.signature.describe(), engine, algorithm, turnBegan_});
}

void Communicator::failRunningCall(const Call& call) {
  const Error stuck = lane_.health.stick(currentError());
  lane_.rounds.abandon();
  if (tracer_) trace(call, "", "failed");
  throw Error(stuck);
}

void Communicator::drainCollectives() const {
  device::driveUntil([&] { return lane_.turns.idle() || lane_.health.hasFailed(); });
}

void Communicator::drain() {
  device::driveUntil([&] {
    return (lane_.turns.idle() && courier_.idle() && coprocessor_->idle()) ||
           lane_.health.hasFailed();
  });
  if (lane_.health.hasFailed()) quiesce();
}

}  // namespace hcomm::api
