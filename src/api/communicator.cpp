#include "api/communicator.h"

#include <numeric>

#include "api/objects.h"
#include "api/queued_call.h"
#include "device/scheduler.h"

namespace hcomm::api {

std::shared_ptr<Communicator> Communicator::join(const transport::Seat& seat,
                                                 const Config& config) {
  auto communicator = std::make_shared<Communicator>(
      transport::Segment::join(seat, config, {config.timeoutSeconds}), config);
  communicator->negotiateEngine();
  return communicator;
}

Communicator::Communicator(std::unique_ptr<transport::Segment> segment, const Config& config)
    : config_(config),
      self_{segment->rank(), segment->ranks()},
      log_(config.logLevel, self_.rank),
      lane_(std::move(segment), log_, config.timeoutSeconds) {}

void Communicator::close() {
  lane_.quiesce();
  lane_.segment->leave();
  planner_.reset();
  lane_.windows = {};
  for (const hcommWindow_t window : windows_) Windows::Held(window).remove();
}

// The only shortage of CCU resources comes here, where every rank is present and may block. So the
// ranks step down the ladder together, and no call ever negotiates.
void Communicator::negotiateEngine() {
  constexpr uint32_t kGranted = 0x5a5a5a5a;
  EngineKind kind = lane_.segment->terms().engine;
  if (config_.engine != kind && config_.engine != EngineKind::kAuto) {
    log_.write(LogLevel::kWarn,
               fmt::format("using {} instead of {}, because another rank asked for it",
                           nameOf(kind), nameOf(config_.engine)));
  }
  std::unique_ptr<engines::Engine> ccu;
  while (kind == EngineKind::kCcuMs || kind == EngineKind::kCcuSched) {
    if (!planner_) adopt(EngineKind::kAicpu, nullptr);
    ccu = engines::makeEngine(kind, lane_, lane_.counters);
    uint32_t granted = ccu ? kGranted : 0;
    run(regularCall<Collective::kAllReduce>({&granted, &granted, 1, hcommUint32, 0, ReduceOp::kMin},
                                            self_));
    if (granted == kGranted) break;
    const auto lower = static_cast<EngineKind>(static_cast<int>(kind) - 1);
    log_.write(LogLevel::kWarn,
               fmt::format("using {} instead of {}, because {} is short of CCU resources",
                           nameOf(lower), nameOf(kind), ccu ? "another rank" : "this rank"));
    ccu.reset();
    kind = lower;
  }
  adopt(kind, std::move(ccu));
  noteFinished({});

  const ops::Machine& machine = planner_->tuning().machine;
  log_.write(LogLevel::kInfo,
             fmt::format("one of {} ranks, on {}; ranks outnumber cores: {}; single copies: {}",
                         self_.ranks, nameOf(kind), machine.crowded,
                         machine.singleCopy && machine.singleCopyPays));
}

void Communicator::adopt(EngineKind kind, std::unique_ptr<engines::Engine> ccu) {
  Planner::Engines engines;
  if (ccu) engines[static_cast<size_t>(kind)] = std::move(ccu);
  const EngineKind forTasks = std::min(kind, EngineKind::kAicpu);
  engines[static_cast<size_t>(forTasks)] = engines::makeEngine(forTasks, lane_, lane_.counters);
  planner_ = std::make_unique<Planner>(lane_, log_, config_.algorithm, kind, std::move(engines));
}

Prepared Communicator::prepareRestart(const Call& call) {
  lane_.counters.add(Counter::kRetries);
  return planner_->prepareRestart(call, lane_.rounds.restartWith().value());
}

Route Communicator::restart(const Call& call) {
  for (;;) {
    const Prepared prepared = prepareRestart(call);
    prepared.engine->submit(prepared.launch, inlineQueue_);
    if (!lane_.rounds.restartWith()) return prepared.route;
  }
}

void Communicator::failRunningCall() {
  const Error stuck = lane_.health.stick(currentError());
  lane_.rounds.abandon();
  throw Error(stuck);
}

void Communicator::enqueue(const Call& call, device::Stream& stream) {
  lane_.health.require();
  try {
    const auto queued = std::make_shared<QueuedCall>(shared_from_this(), call, issuing_);
    stream.push(queued);
    queued->submit();
  } catch (...) {
    throw lane_.health.stick(currentError());
  }
}

void Communicator::drain() {
  transport::Waiter waiter;
  for (bool inspect = false; !lane_.turns.idle();) {
    lane_.health.require();
    const auto holdup = device::Scheduler::instance().driveAll(inspect);
    if (lane_.turns.idle()) break;
    inspect = waiter.pause(holdup ? holdup->stall : transport::kLocalStall,
                           transport::Waiter::Watching::kMore);
  }
}

template <class T>
std::vector<T> Communicator::allGather(Collective name, const T& own) {
  std::vector<T> all(self_.ranks);
  Call call = regularCall<Collective::kAllGather>({&own, all.data(), sizeof own}, self_);
  call.signature = Signature(name, sizeof own, DataType::kUint8, ReduceOp::kSum, 0);
  drain();
  const Route usersLatest = latestRoute();
  run(call);
  noteFinished(usersLatest);
  return all;
}

transport::Seat Communicator::nextMeeting() {
  const transport::Seat& seat = lane_.segment->seat();
  return {seat.place.derive(fmt::format("meeting {}", ++meetings_)), seat.rank, seat.ranks};
}

transport::Patience Communicator::patience() {
  return {config_.timeoutSeconds, [this] {
            std::vector<int> everyone(self_.ranks);
            std::iota(everyone.begin(), everyone.end(), 0);
            if (const auto obstacle = lane_.health.obstacle(everyone)) throw Error(*obstacle);
          }};
}

hcommWindow_t Communicator::registerWindow(Bytes memory) {
  const auto offers = allGather(Collective::kWindowRegister, transport::Windows::offer(memory));
  try {
    const size_t number = lane_.windows.add(memory, offers, nextMeeting(), patience());
    allGather(Collective::kWindowRegister,
              number);  // Nobody goes on unless everybody has succeeded.
    return windows_.emplace_back(
        Windows::add(std::make_shared<Window>(Window{weak_from_this(), number})));
  } catch (...) {
    throw lane_.health.stick(currentError());
  }
}

}  // namespace hcomm::api
