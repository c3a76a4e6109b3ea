#include "api/moe/procedure.h"

namespace hcomm::api {

Procedure::Procedure(std::shared_ptr<Communicator> communicator, Signature signature)
    : communicator_(std::move(communicator)),
      lane_(communicator_->lane()),
      bench_(communicator_->workbench()),
      call_{signature},
      ticket_(lane_.turns, lane_.health) {}

std::optional<transport::Stall> Procedure::advance(const device::Drive& drive) {
  const auto stall = lane_.advanceInTurn(ticket_, [&] { return runLaunches(drive.inspect); });
  if (!stall && refusal_) throw Error(*refusal_);
  return stall;
}

std::optional<transport::Stall> Procedure::runLaunches(bool inspect) {
  if (launches_ == 0) communicator_->beginTurn(call_);
  try {
    while (launches_ == 0 ||
           (paired_ ? bench_.runner.advance(bench_.notices) : bench_.runner.advance(lane_))) {
      lane_.rounds.close();
      if (beginNext()) continue;
      communicator_->endTurn(call_, {communicator_->planner().usualEngine(), Algorithm::kOneShot});
      return std::nullopt;
    }
  } catch (const Error& error) {
    if (error.result() != hcommInvalidArgument) throw;
    refusal_ = error;
    return std::nullopt;
  }
  if (inspect) paired_ ? bench_.notices.inspect() : lane_.rounds.inspect();
  return paired_ ? bench_.notices.stall() : lane_.rounds.stall();
}

void Procedure::begin(plan::Launch launch) {
  const Planner& planner = communicator_->planner();
  begin(*planner.engine(planner.usualEngine()), launch);
}

// All ranks choose the same algorithm, as the sizes are equal and no buffer is in a window. So the
// call never has to start again, as long as it avoids SINGLE_COPY, which the kernel may refuse.
void Procedure::beginGather(Bytes own, void* all) {
  const Call call = gatherFor(call_.signature.collective(), own, all, self());
  Planner& planner = communicator_->planner();
  Prepared prepared = planner.prepareUncached(call, {});
  if (prepared.route.algorithm == Algorithm::kSingleCopy) {
    prepared = planner.prepareUncached(call, Algorithm::kOneShot);
  }
  begin(*prepared.engine, prepared.launch);
}

void Procedure::begin(engines::Engine& engine, plan::Launch launch) {
  launch.continues = launches_++ != 0;
  paired_ = launch.plan->paired;
  bench_.runner.begin(engine, launch);
}

}  // namespace hcomm::api
