// A call that is kept as its checked arguments, and becomes work only when it is launched.
#pragma once

#include "device/scheduler.h"
#include "runtime/communicator.h"
#include "runtime/dropped_call.h"
#include "runtime/streams/issue.h"

namespace hcomm::runtime {

// AnyWork is constructed from the communicator and a Request. Its kTakesTurn says whether it is
// ordered with the collectives. Request::rebound() returns a copy with other buffers.
template <class AnyWork, class Request>
class DeferredRequest final : public Operation {
 public:
  DeferredRequest(std::shared_ptr<Communicator> owner, Request request)
      : Operation(std::move(owner)), request_(std::move(request)) {}

  void listCommunicators(std::vector<hcommComm_t>& list) const override {
    if (AnyWork::kTakesTurn) list.push_back(communicator->handle());
  }
  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    return std::make_shared<AnyWork>(communicator, request_);
  }
  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    return std::make_shared<DeferredRequest>(communicator, request_.rebound(rebinder));
  }

 private:
  const Request request_;
};

// Runs the request now, or hands it to a stream, a group or a graph. The caller holds the
// communicator only if the work takes a turn, so p2p work never waits for a blocked thread.
template <class AnyWork, class Request>
void issueRequest(std::shared_ptr<Communicator> communicator, Request request,
                  hcommStream_t stream) {
  communicator->devComm().errorState.require();
  failCommOnOom(communicator->handle(), [&] {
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
