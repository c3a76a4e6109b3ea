#include "runtime/moe/afd_request.h"

#include "runtime/streams/request.h"

namespace hcomm::runtime {
namespace {

class AfdRequest final : public P2pRequest {
 public:
  // Takes its place in the order at once.
  AfdRequest(std::shared_ptr<Communicator> communicator, AfdArgs request)
      : P2pRequest(std::move(communicator)), request_(std::move(request)), afd_(*request_.afd) {
    const auto held = lock();
    batch_ = afd_.enqueue(request_.direction);
  }

 private:
  Outcome step() override {
    if (!begun_) {
      if (!afd_.isUp(request_.direction, batch_)) return {.waitReason = transport::kWaitForThread};
      afd_.begin(request_.direction, batch_, request_.buffers);
      begun_ = true;
    }
    if (!afd_.advance(request_.direction))
      return {.waitReason = afd_.pairFlags(request_.direction).waitReason()};
    noteFinished({afd_.engine(), Algorithm::kOneShot});
    return {.finished = true};
  }

  // Until it has begun it waits only for earlier calls, whose own waits are bounded.
  Outcome inspect(const transport::WaitReason& waitReason) override {
    if (begun_) afd_.pairFlags(request_.direction).inspect();
    return {.waitReason = waitReason};
  }

  // Its peers would take a buffer that the failed work was to have filled for a result.
  void onEarlierError(const Error& error) override {
    if (begun_) return;
    fail(hcommInvalidUsage, "rank {} left out {}, because earlier work on its stream failed: {}",
         devComm().segment->rank(), describe(), error.what());
  }

  std::vector<int> awaited() const override { return afd_.peers(); }
  std::string describe() const override { return request_.direction == Afd::kOut ? "A2e" : "E2a"; }

  const AfdArgs request_;
  Afd& afd_;
  uint64_t batch_ = 0;
  bool begun_ = false;
};

}  // namespace

void issueAfd(AfdArgs request, hcommStream_t stream) {
  request.requireBuffersApart();
  const std::shared_ptr<Communicator> communicator = request.afd->communicator();
  issueRequest<AfdRequest>(communicator, std::move(request), stream);
  communicator->devComm().errorState.require();  // A queued call may have been out of order.
}

}  // namespace hcomm::runtime
