#include "runtime/moe/multi_launch_call.h"

namespace hcomm::runtime {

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
    do {
      if (launches_ != 0) {
        if (const auto stall = advanceLaunch(inspect)) return stall;
      }
      lane_.rounds.close();
    } while (beginNext());
    communicator_->endTurn(call_, {communicator_->planner().usualEngine(), Algorithm::kOneShot});
  } catch (const Error& error) {
    if (error.result() != hcommInvalidArgument) throw;
    refusal_ = error;
  }
  return std::nullopt;
}

std::optional<transport::Stall> Procedure::advanceLaunch(bool inspect) {
  if (!paired_) {
    return bench_.runner.advance(
        lane_, inspect, [&](device::Queue& queue) { communicator_->submitAgain(gather_, queue); });
  }
  if (bench_.runner.advance(bench_.notices)) return std::nullopt;
  if (inspect) bench_.notices.inspect();
  return bench_.notices.stall();
}

void Procedure::begin(plan::Launch launch) {
  const Planner& planner = communicator_->planner();
  begin(*planner.engine(planner.usualEngine()), launch);
}

void Procedure::beginGather(Bytes own, void* all) {
  gather_ = gatherFor(call_.signature.collective(), own, all, self());
  const Prepared prepared = communicator_->planner().prepareUncached(gather_, {});
  begin(*prepared.engine, prepared.launch);
}

void Procedure::begin(engines::Engine& engine, plan::Launch launch) {
  launch.continues = launches_++ != 0;
  paired_ = launch.plan->paired;
  engine.submit(launch, bench_.runner.begin());
}

}  // namespace hcomm::runtime
