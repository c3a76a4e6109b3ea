#include "runtime/moe/afd_request.h"

#include "runtime/streams/request.h"

namespace hcomm::runtime {
namespace {

class AfdErrand final : public Errand {
 public:
  // Takes its place in the order at once.
  AfdErrand(std::shared_ptr<Communicator> communicator, AfdRequest request)
      : Errand(std::move(communicator)), request_(std::move(request)), afd_(*request_.afd) {
    const auto held = lock();
    trip_ = afd_.enrol(request_.way);
  }

 private:
  Outcome step() override {
    if (!begun_) {
      if (!afd_.isUp(request_.way, trip_)) return {.stall = transport::kLocalStall};
      afd_.begin(request_.way, trip_, request_.buffers);
      begun_ = true;
    }
    if (!afd_.advance(request_.way)) return {.stall = afd_.notices(request_.way).stall()};
    noteFinished({afd_.engine(), Algorithm::kOneShot});
    return {.finished = true};
  }

  // Until it has begun it waits only for earlier calls, whose own waits are bounded.
  Outcome inspect(const transport::Stall& stall) override {
    if (begun_) afd_.notices(request_.way).inspect();
    return {.stall = stall};
  }

  // Its peers would take a buffer that the failed work was to have filled for a result.
  void heedEarlier(const Error& error) override {
    if (begun_) return;
    fail(hcommInvalidUsage, "rank {} left out {}, because earlier work on its stream failed: {}",
         lane().segment->rank(), describe(), error.what());
  }

  std::vector<int> awaited() const override { return afd_.peers(); }
  std::string describe() const override { return request_.way == Afd::kOut ? "A2e" : "E2a"; }

  const AfdRequest request_;
  Afd& afd_;
  uint64_t trip_ = 0;
  bool begun_ = false;
};

}  // namespace

void issueAfd(AfdRequest request, hcommStream_t stream) {
  request.requireBuffersApart();
  const std::shared_ptr<Communicator> communicator = request.afd->communicator();
  issueRequest<AfdErrand>(communicator, std::move(request), stream);
  communicator->lane().health.require();  // A queued call may have been out of order.
}

}  // namespace hcomm::runtime
