#include "runtime/communicator.h"

#include "device/runner.h"
#include "device/scheduler.h"
#include "runtime/ccu/ccu_context.h"
#include "runtime/moe/moe_context.h"
#include "runtime/objects.h"
#include "runtime/tracer.h"

namespace hcomm::runtime {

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
  lane_.segment->leave();  // First, so that no peer begins to write here.
  quiesce();
  coprocessor_->close();
  planner_.reset();
  lane_.windows.clear();
  for (const hcommWindow_t window : windows_) Windows::Held(window).remove();
}

void Communicator::quiesce() {
  lane_.quiesce();
  courier_.close();
  coprocessor_->quiesce();
  lane_.shutOutPuts();
}

Route Communicator::submitAgain(const Call& call, device::Queue& queue) {
  lane_.collective.add(Counter::kRetries);
  const Prepared prepared = planner_->prepareUncached(call, lane_.rounds.restartWith().value());
  prepared.engine->submit(prepared.launch, queue);
  return prepared.route;
}

Route Communicator::restart(const Call& call) {
  Route route;
  const auto resubmit = [&](device::Queue& queue) { route = submitAgain(call, queue); };
  device::Runner runner(lane_.collective);
  device::driveToEnd([&](bool inspect) { return runner.advance(lane_, inspect, resubmit); });
  return route;
}

void Communicator::trace(const Call& call, std::string_view engine,
                         std::string_view algorithm) const {
  lane_.collective.track->call({call.signature.describe(), engine, algorithm, turnBegan_});
}

void Communicator::failRunningCall(const Call& call) {
  const Error stuck = lane_.health.stick(currentError());
  lane_.abandonCall();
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

}  // namespace hcomm::runtime
