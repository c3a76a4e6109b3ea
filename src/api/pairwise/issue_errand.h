// Runs an errand now, or hands it to a stream, a group or a graph.
#pragma once

#include "api/communicator.h"
#include "api/streams/issue.h"
#include "device/scheduler.h"

namespace hcomm::api {

// The Request has a rebind(request, rebinder) beside it.
template <class AnyErrand, class Request>
class DeferredErrand final : public Operation {
 public:
  DeferredErrand(std::shared_ptr<Communicator> communicator, Request request)
      : communicator_(std::move(communicator)), request_(std::move(request)) {}

  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    return std::make_shared<AnyErrand>(Communicator::courierOf(communicator_), request_);
  }

  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    return std::make_shared<DeferredErrand>(communicator_, rebind(request_, rebinder));
  }

 private:
  const std::shared_ptr<Communicator> communicator_;
  const Request request_;
};

// An errand takes no turn and so never holds the handle: it goes on whatever other threads are
// blocked in.
template <class AnyErrand, class Request>
void issueErrand(std::shared_ptr<Communicator> communicator, Request request,
                 hcommStream_t stream) {
  communicator->lane().health.require();
  if (stream != nullptr || isGrouped()) {
    return issue(std::make_shared<DeferredErrand<AnyErrand, Request>>(std::move(communicator),
                                                                      std::move(request)),
                 stream);
  }
  AnyErrand errand(Communicator::courierOf(std::move(communicator)), std::move(request));
  device::driveToEnd(errand);
}

}  // namespace hcomm::api
