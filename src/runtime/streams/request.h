// A call that is kept as its checked arguments, and becomes work only when it is launched.
#pragma once

#include "device/scheduler.h"
#include "runtime/communicator.h"
#include "runtime/dropped_call.h"
#include "runtime/streams/issue.h"

namespace hcomm::runtime {

// AnyWork is made from the communicator and a Request, and its kTakesTurn says whether it has a
// place among the collectives. Request::rebound() gives a copy with other buffers.
template <class AnyWork, class Request>
class DeferredRequest final : public Operation {
 public:
  DeferredRequest(std::shared_ptr<Communicator> communicator, Request request)
      : communicator_(std::move(communicator)), request_(std::move(request)) {}

  void listCommunicators(std::vector<hcommComm_t>& list) const override {
    if (AnyWork::kTakesTurn) list.push_back(communicator_->handle());
  }
  void noteDropped() const noexcept override {
    communicator_->devComm().errorState.noteDroppedCall();
  }
  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    return std::make_shared<AnyWork>(communicator_, request_);
  }
  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    return std::make_shared<DeferredRequest>(communicator_, request_.rebound(rebinder));
  }

 private:
  const std::shared_ptr<Communicator> communicator_;
  const Request request_;
};

// Runs it now, or hands it to a stream, a group or a graph. The caller holds the communicator's
// handle only if the work takes a turn. Other work goes on whatever other threads are blocked in.
template <class AnyWork, class Request>
void issueRequest(std::shared_ptr<Communicator> communicator, Request request,
                  hcommStream_t stream) {
  communicator->devComm().errorState.require();
  communicating(communicator->handle(), [&] {
    if (isBlocking(stream)) {
      AnyWork work(std::move(communicator), std::move(request));
      return device::driveToEnd(work);
    }
    auto deferred = std::make_shared<DeferredRequest<AnyWork, Request>>(std::move(communicator),
                                                                        std::move(request));
    AnyWork::kTakesTurn ? issueHeld(std::move(deferred), stream)
                        : issue(std::move(deferred), stream);
  });
}

}  // namespace hcomm::runtime
