#include "runtime/moe/routed_calls.h"

#include <cstring>

#include "plan/call_args.h"
#include "runtime/moe/buffers.h"
#include "runtime/moe/call_args.h"
#include "runtime/moe/multi_launch_call.h"
#include "runtime/streams/request.h"

namespace hcomm::runtime {
namespace {

// The steps that dispatch and combine share: gather every rank's CallArgs, and run a row schedule.
template <class CallArgs>
class RoutedCall : public MultiLaunchCall {
 protected:
  RoutedCall(std::shared_ptr<Communicator> communicator, Collective collective)
      : MultiLaunchCall(std::move(communicator), Signature(collective, 0, {}, {}, 0)) {}

  void beginArgsExchange(const CallArgs& own) {
    static_assert(std::has_unique_object_representations_v<CallArgs> && sizeof own % kWord == 0 &&
                  sizeof own <= plan::kInlineBytes);
    own_ = own;
    moe().gathered.resize(self().ranks * sizeof own / kWord);
    beginGather(std::as_bytes(std::span(&own_, 1)), moe().gathered.data());
  }

  CallArgs argsOf(int rank) const {
    CallArgs args;
    std::memcpy(&args, &moe().gathered[rank * sizeof args / kWord], sizeof args);
    return args;
  }

  void requireAgreement() const {
    requireSameArgs(
        self().ranks, [&](int rank) { return argsOf(rank).common; },
        std::mem_fn(&CallArgs::Common::describe));
  }

  void beginRowSchedule(const ops::RowSchedulePlanKey& key, Bytes input, Bytes output) {
    auto& plans = moe().rowSchedulePlans;
    if (!plans.contains(key)) plans[key] = ops::rowSchedulePlan(key, self().rank, tuning().machine);
    moe().rowSchedule.writeTo(moe().table);
    plan::Launch launch = launchOf(plans[key], signature(), input, output, moe().table);
    launch.stageBytes = moe().rowSchedule.stageBytes();
    begin(launch);
  }

  const ops::Tuning& tuning() const { return communicator().planner().tuning(); }

 private:
  CallArgs own_{};
};

class DispatchCall final : public RoutedCall<DispatchCallArgs> {
 public:
  DispatchCall(std::shared_ptr<Communicator> communicator, DispatchRequest request)
      : RoutedCall(std::move(communicator), Collective::kDispatch), request_(std::move(request)) {}

 private:
  bool beginNext() override {
    switch (step_++) {
      case 0: shareArgs(); return true;
      case 1: shareIds(); return true;
      case 2: moveRows(); return true;
      default: return false;
    }
  }

  void shareArgs() {
    RoutingRecord& record = *request_.record;
    record.routing.reset();
    record.number =
        communicator().devComm().segment->rankState(self().rank).recorder.collectives() + 1;
    beginArgsExchange(
        {{static_cast<uint32_t>(request_.experts), static_cast<uint32_t>(request_.format.hidden),
          static_cast<uint32_t>(record.topk), static_cast<uint16_t>(request_.format.type),
          static_cast<uint16_t>(request_.format.quantisation)},
         record.tokens,
         request_.capacity});
  }

  void shareIds() {
    requireAgreement();
    tokens_.resize(self().ranks);
    for (int rank = 0; rank < self().ranks; ++rank) tokens_[rank] = argsOf(rank).tokens;
    const uint64_t idsEach = std::ranges::max(tokens_) * request_.record->topk;
    if (idsEach * self().ranks > UINT32_MAX) {
      fail(hcommInvalidArgument,
           "{} ranks with up to {} ids each are more than one dispatch can take", self().ranks,
           idsEach);
    }
    moe().ids.resize(idsEach * self().ranks);
    const auto own =
        std::as_writable_bytes(std::span(moe().ids).subspan(self().rank * idsEach, idsEach));
    std::ranges::copy(request_.ids, own.begin());
    beginGather(own, moe().ids.data());
  }

  void moveRows() {
    ops::Routing routing(std::move(tokens_), moe().ids, request_.record->topk,
                         static_cast<int>(request_.experts));
    std::ranges::copy(std::as_bytes(routing.countsAt(self().rank)),
                      const_cast<std::byte*>(request_.counts.data()));
    // Check this rank's capacity first, since that is the one that its caller can fix.
    for (int step = 0; step < self().ranks; ++step) {
      const int rank = (self().rank + step) % self().ranks;
      if (routing.rowsAt(rank) <= argsOf(rank).capacity) continue;
      fail(hcommInvalidArgument, "rank {} needs room for {} rows, but its capacity is {}", rank,
           routing.rowsAt(rank), argsOf(rank).capacity);
    }
    const Bytes output = boundingRangeOf({request_.rows, request_.scales});
    beginRowSchedule(
        ops::planDispatch(moe().rowSchedule, routing, request_.format,
                          {offsetIn(output, request_.rows), offsetIn(output, request_.scales)},
                          self().rank, tuning()),
        request_.x, output);
    request_.record->routing = std::move(routing);
  }

  const DispatchRequest request_;
  int step_ = 0;
  std::vector<uint64_t> tokens_;  // By rank.
};

class CombineCall final : public RoutedCall<CombineCallArgs> {
 public:
  CombineCall(std::shared_ptr<Communicator> communicator, CombineRequest request)
      : RoutedCall(std::move(communicator), Collective::kCombine), request_(std::move(request)) {}

 private:
  bool beginNext() override {
    switch (step_++) {
      case 0: shareArgs(); return true;
      case 1: sumRows(); return true;
      default: return false;
    }
  }

  void shareArgs() {
    beginArgsExchange({{request_.record->number, static_cast<uint32_t>(request_.format.hidden),
                        static_cast<uint32_t>(request_.format.type)},
                       request_.rows.size() / request_.format.bytes()});
  }

  void sumRows() {
    requireAgreement();
    const std::optional<ops::Routing>& routing = request_.record->routing;
    if (!routing)
      fail(hcommInvalidArgument, "the routing's dispatch was refused, or has never run");
    for (int rank = 0; rank < self().ranks; ++rank) {
      if (routing->rowsAt(rank) <= argsOf(rank).rows) continue;
      fail(hcommInvalidArgument,
           "rowCount is {} on rank {}, but the dispatch gave that rank {} rows", argsOf(rank).rows,
           rank, routing->rowsAt(rank));
    }
    const std::span weights(reinterpret_cast<const float*>(request_.weights.data()),
                            request_.weights.size() / sizeof(float));
    beginRowSchedule(ops::planCombine(moe().rowSchedule, *routing, request_.format, weights,
                                      self().rank, tuning()),
                     request_.rows, request_.y);
  }

  const CombineRequest request_;
  int step_ = 0;
};

}  // namespace

void DispatchRequest::requireBuffersApart() const {
  requireApart({{"rows", rows}, {"scales", scales}, {"expertCounts", counts}},
               {{"x", x}, {"ids", ids}});
}

DispatchRequest DispatchRequest::rebound(const Rebinder& rebinder) const {
  DispatchRequest copy = *this;
  copy.x = rebinder(x, format.type);
  copy.ids = rebinder(ids, DataType::kInt32);
  copy.rows = rebinder(rows, format.isQuantised() ? DataType::kUint8 : format.type);
  copy.scales = rebinder(scales, DataType::kFloat32);
  copy.counts = rebinder(counts, DataType::kUint64);
  copy.requireBuffersApart();
  return copy;
}

void CombineRequest::requireBuffersApart() const {
  requireApart({{"y", y}}, {{"rows", rows}, {"weights", weights}});
}

CombineRequest CombineRequest::rebound(const Rebinder& rebinder) const {
  CombineRequest copy{record, format, rebinder(rows, format.type),
                      rebinder(weights, DataType::kFloat32), rebinder(y, format.type)};
  copy.requireBuffersApart();
  return copy;
}

void issueDispatch(Communicator& communicator, DispatchRequest request, hcommStream_t stream) {
  issueRequest<DispatchCall>(communicator.shared_from_this(), std::move(request), stream);
}

void issueCombine(Communicator& communicator, CombineRequest request, hcommStream_t stream) {
  issueRequest<CombineCall>(communicator.shared_from_this(), std::move(request), stream);
}

}  // namespace hcomm::runtime
