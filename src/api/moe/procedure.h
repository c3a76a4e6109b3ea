// A call that holds its communicator's turn for one or more launches, each prepared when the one
// before has finished. So it can depend on what earlier work wrote, and on what the peers say.
#pragma once

#include "api/communicator.h"
#include "api/moe/workbench.h"
#include "api/streams/issue.h"

#include "device/scheduler.h"

namespace hcomm::api {

class Procedure : public device::Work {
 public:
  std::optional<transport::Stall> advance(const device::Drive& drive) final;

 protected:
  // The caller holds the communicator's handle.
  Procedure(std::shared_ptr<Communicator> communicator, Signature signature);

  // Begins the next launch, or returns false at the end of the call. It may throw InvalidArgument
  // only where every rank does, since that ends the call and leaves the communicator usable.
  virtual bool beginNext() = 0;

  void begin(plan::Launch launch);
  // An AllGather under this call's name.
  void beginGather(Bytes own, void* all);

  Communicator& communicator() const { return *communicator_; }
  Workbench& bench() const { return bench_; }
  Membership self() const { return communicator_->self(); }

 private:
  std::optional<transport::Stall> runLaunches(bool inspect);
  void begin(engines::Engine& engine, plan::Launch launch);

  const std::shared_ptr<Communicator> communicator_;
  device::Lane& lane_;
  Workbench& bench_;
  const Call call_;  // Only its signature.
  const uint64_t ticket_;
  int launches_ = 0;
  bool paired_ = false;
  std::optional<Error> refusal_;
};

// An Operation whose launch is an AnyProcedure, made from a Request that can be rebound.
template <class AnyProcedure, class Request>
class DeferredProcedure final : public Operation {
 public:
  DeferredProcedure(std::shared_ptr<Communicator> communicator, Request request)
      : communicator_(std::move(communicator)), request_(std::move(request)) {}

  void listCommunicators(std::vector<hcommComm_t>& list) const override {
    list.push_back(communicator_->handle());
  }
  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    return std::make_shared<AnyProcedure>(communicator_, request_);
  }
  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    return std::make_shared<DeferredProcedure>(communicator_, request_.rebound(rebinder));
  }

 private:
  const std::shared_ptr<Communicator> communicator_;
  const Request request_;
};

// The caller holds the communicator's handle.
template <class AnyProcedure, class Request>
void issueProcedure(Communicator& communicator, Request request, hcommStream_t stream) {
  communicator.lane().health.require();
  if (stream == nullptr && !isGrouped()) {
    AnyProcedure procedure(communicator.shared_from_this(), std::move(request));
    return device::driveToEnd(procedure);
  }
  issueHeld(std::make_shared<DeferredProcedure<AnyProcedure, Request>>(
                communicator.shared_from_this(), std::move(request)),
            stream);
}

}  // namespace hcomm::api
