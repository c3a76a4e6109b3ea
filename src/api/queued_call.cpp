#include "api/queued_call.h"

namespace hcomm::api {
namespace {

Call withTable(Call call, std::span<uint64_t> table) {
  call.table = table;
  return call;
}

}  // namespace

QueuedCall::QueuedCall(std::shared_ptr<Communicator> communicator, const Call& call,
                       Counters& issuing)
    : communicator_(std::move(communicator)),
      lane_(communicator_->lane()),
      table_(call.table.begin(), call.table.end()),
      call_(withTable(call, table_)),
      prepared_(communicator_->planner().prepare(call_)),
      ticket_(lane_.turns.takeTicket()),
      submitted_(issuing),
      route_(prepared_.route) {}

void QueuedCall::submit() {
  prepared_.engine->submit(prepared_.launch, submitted_);
  submitted_.seal();
}

std::optional<transport::Stall> QueuedCall::advance(bool inspect) {
  // After a failure the turn never moves again, and every later call ends here.
  lane_.health.require();
  if (!lane_.turns.isUp(ticket_)) return transport::kLocalStall;

  std::unique_lock lock(lane_.advancing);
  try {
    lane_.health.require();  // Again under the lock, for the sake of Lane::quiesce().
    const auto stall = advanceInTurn(inspect);
    lane_.queuedCallIsOpen = stall.has_value();
    if (stall) return stall;
  } catch (...) {
    const Error stuck = lane_.health.stick(currentError());
    lane_.rounds.abandon();
    throw Error(stuck);
  }
  communicator_->noteFinished(route_);
  lock.unlock();
  lane_.turns.finish(ticket_);
  return std::nullopt;
}

std::optional<transport::Stall> QueuedCall::advanceInTurn(bool inspect) {
  using State = device::Backlog::State;
  if (!lane_.queuedCallIsOpen) readLateScalar(call_);
  for (;;) {
    const State state = (restarted_ ? *restarted_ : submitted_).advance(lane_);
    if (state == State::kStarved) return transport::kLocalStall;
    if (state == State::kWaitingForPeers) {
      if (inspect) lane_.rounds.inspect();
      return lane_.rounds.stall();
    }
    if (!lane_.rounds.restartWith()) return std::nullopt;

    const Prepared prepared = communicator_->prepareRestart(call_);
    route_ = prepared.route;
    prepared.engine->submit(prepared.launch, restarted_.emplace(lane_.counters));
    restarted_->seal();
  }
}

}  // namespace hcomm::api
