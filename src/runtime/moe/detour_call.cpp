#include "runtime/moe/detour_call.h"

#include "core/fingerprint.h"
#include "runtime/moe/buffers.h"
#include "runtime/moe/multi_launch_call.h"
#include "runtime/streams/request.h"

namespace hcomm::runtime {
namespace {

class DetourCall final : public Procedure {
 public:
  DetourCall(std::shared_ptr<Communicator> communicator, DetourRequest request)
      : Procedure(std::move(communicator), request.call.signature), request_(std::move(request)) {}

 private:
  bool beginNext() override {
    if (std::exchange(begun_, true)) return false;
    const Call& call = request_.call;
    const uint64_t factor = call.lateScalar == nullptr
                                ? request_.factor
                                : factorFrom(call.lateScalar, call.signature.type());
    bench().detours.writeTable(bench().table, call.signature, request_.paths, factor);
    reservePages();

    Fingerprint members;
    for (const int member : request_.paths.members()) members.add(member);
    bench().notices.open(call.signature, members.word());
    for (const auto& [peer, offset, count] : bench().detours.lastNotices())
      bench().notices.expect({peer, offset, count});
    segment().member(self().rank).recorder.noteDetour(call.signature);
    begin(launchOf(findPlan(), call.signature, call.input, call.output, bench().table));
    return true;
  }

  const plan::Plan& findPlan() const {
    const ops::DetourRecipe recipe =
        bench().detours.recipeFor(request_.call.signature, request_.paths, request_.call.inPlace);
    const auto found = bench().detourPlans.find(recipe);
    if (found != bench().detourPlans.end()) return found->second;
    return bench().detourPlans[recipe] = bench().detours.makePlan(recipe);
  }

  void reservePages() const {
    const RelayLayout& relays = segment().layout().relays();
    const uint64_t start = segment().layout().firstRelay();
    if (!bench().scratchHasPages && trafficOf(request_.call.signature.collective()).reduces) {
      segment().reserve(start + relays.scratch(self().rank), relays.scratchBytes());
      bench().scratchHasPages = true;
    }
    for (const uint64_t cell : bench().detours.cellsInUse()) {
      if (bench().cellsWithPages.insert(cell).second) {
        segment().reserve(start + cell, relays.cellBytes());
      }
    }
  }

  const transport::Segment& segment() const { return *communicator().lane().segment; }

  const DetourRequest request_;
  bool begun_ = false;
};

}  // namespace

void issueDetourCall(Communicator& communicator, DetourRequest request, hcommStream_t stream) {
  issueRequest<DetourCall>(communicator.shared_from_this(), std::move(request), stream);
}

}  // namespace hcomm::runtime
