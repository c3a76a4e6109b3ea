#include "runtime/moe/afd_request.h"

#include "runtime/streams/request.h"

namespace hcomm::runtime {
namespace {

class AfdRequest final : public P2pRequest {
 public:
  // Enqueues the call at once, which fixes its order.
  AfdRequest(std::shared_ptr<Communicator> communicator, AfdArgs args)
      : P2pRequest(std::move(communicator)), args_(std::move(args)), afd_(*args_.afd) {
    const auto held = lock();
    batch_ = afd_.enqueue(args_.direction);
  }

 private:
  Outcome step() override {
    if (!begun_) {
      if (!afd_.isUp(args_.direction, batch_)) return {.waitReason = transport::kWaitForThread};
      afd_.begin(args_.direction, batch_, args_.buffers);
      begun_ = true;
    }
    if (!afd_.advance(args_.direction))
      return {.waitReason = afd_.pairFlags(args_.direction).waitReason()};
    noteFinished({afd_.engine(), Algorithm::kOneShot});
    return {.finished = true};
  }

  // Until it has begun it waits only for earlier calls, whose own waits are bounded.
  Outcome inspect(const transport::WaitReason& reason) override {
    if (begun_) afd_.pairFlags(args_.direction).inspect();
    return {.waitReason = reason};
  }

  // The failed work may have left the buffer unfilled, and the peers would take it for a result.
  void onEarlierError(const Error& error) override {
    if (begun_) return;
    fail(hcommInvalidUsage, "rank {} left out {}, because earlier work on its stream failed: {}",
         devComm().segment->rank(), describe(), error.what());
  }

  std::vector<int> awaited() const override { return afd_.peers(); }
  std::string describe() const override { return args_.direction == Afd::kOut ? "A2e" : "E2a"; }

  const AfdArgs args_;
  Afd& afd_;
  uint64_t batch_ = 0;
  bool begun_ = false;
};

}  // namespace

void issueAfd(AfdArgs args, hcommStream_t stream) {
  args.requireBuffersApart();
  const std::shared_ptr<Communicator> communicator = args.afd->communicator();
  issueRequest<AfdRequest>(communicator, std::move(args), stream);
  communicator->devComm().errorState.require();  // A queued call may have been out of order.
}

}  // namespace hcomm::runtime
