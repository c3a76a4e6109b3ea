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
  try {
    lane_.health
        .require();  // After a failure the turn never moves, and every later call ends here.
    if (!lane_.turns.isUp(ticket_)) return transport::kLocalStall;

    const std::lock_guard guard(lane_.advancing);
    lane_.health.require();  // Again under the lock, for the sake of Lane::quiesce().
    if (const auto stall = advanceInTurn(inspect)) return stall;
    lane_.rounds.close();
    communicator_->noteFinished(route_);
  } catch (...) {
    const Error stuck = lane_.health.stick(currentError());
    lane_.quiesce();
    throw Error(stuck);
  }
  lane_.turns.finish(ticket_);
  return std::nullopt;
}

std::optional<transport::Stall> QueuedCall::advanceInTurn(bool inspect) {
  using State = device::Backlog::State;
  readLateScalar(call_);
  call_.lateScalar = nullptr;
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
