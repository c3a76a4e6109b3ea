// C entry points: the detours, and the links' counters.
#include "api/boundary.h"
#include "api/moe/buffers.h"
#include "api/moe/procedure.h"
#include "api/streams/request.h"
#include "core/fingerprint.h"
#include "hcomm/moe.h"

namespace hcomm::api {
namespace {

struct DetourRequest {
  DetourRequest rebound(const Rebinder& rebinder) const {
    return {rebinder.regular(call, amongMembers), factor, amongMembers, paths};
  }

  Call call;  // Without a table.
  uint64_t factor;
  Membership amongMembers;
  ops::Paths paths;
};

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

std::span<const int> checkedMembers(const int* members, int count, int ranks) {
  checkedRange(count, 1, ranks, "memberCount");
  const std::span<const int> list(&required(members, "members"), count);
  RankSet seen;
  for (const int member : list) {
    if (seen[checkedRank(member, ranks, "a member")]) {
      fail(hcommInvalidArgument, "rank {} is among the members twice", member);
    }
    seen.set(member);
  }
  return list;
}

template <Collective kCollective>
void issueDetour(const Arguments& given, hcommRedOp_t op, const int* members, int memberCount,
                 hcommComm_t comm, hcommStream_t stream) {
  const Communicators::Held held(comm);
  held->requireOneHost("a detour");
  const std::span<const int> list = checkedMembers(members, memberCount, held->self().ranks);
  const auto own = std::ranges::find(list, held->self().rank);
  if (own == list.end()) return held->lane().health.require();

  const Membership amongMembers{static_cast<int>(own - list.begin()), memberCount};
  Call call = regularCall<kCollective>(given, amongMembers);
  held->operators().apply(op, call);
  const uint64_t factor = call.table.empty() ? 0 : std::exchange(call.table, {})[table::kFactor];
  issueRequest<DetourCall>(
      held->shared_from_this(),
      DetourRequest{call, factor, amongMembers, {held->lane().links.topology(), list}}, stream);
}

}  // namespace
}  // namespace hcomm::api

using namespace hcomm;
using namespace hcomm::api;

hcommResult_t hcommAlltoAllDetour(const void* send, void* recv, size_t countPerMember,
                                  hcommDataType_t type, const int* members, int memberCount,
                                  hcommComm_t comm, hcommStream_t stream) {
  return guarded(__func__, comm, [&] {
    issueDetour<Collective::kAlltoAllDetour>({send, recv, countPerMember, type}, hcommSum, members,
                                             memberCount, comm, stream);
  });
}

hcommResult_t hcommReduceScatterDetour(const void* send, void* recv, size_t recvcount,
                                       hcommDataType_t type, hcommRedOp_t op, const int* members,
                                       int memberCount, hcommComm_t comm, hcommStream_t stream) {
  return guarded(__func__, comm, [&] {
    issueDetour<Collective::kReduceScatterDetour>({send, recv, recvcount, type}, op, members,
                                                  memberCount, comm, stream);
  });
}

hcommResult_t hcommCommGetLinkBytes(hcommComm_t comm, int peer, uint64_t* bytes) {
  return guarded(__func__, [&] {
    const std::shared_ptr<Communicator> communicator = Communicators::share(comm);
    const transport::Links& links = communicator->lane().links;
    if (!links.enforced()) {
      fail(hcommInvalidArgument,
           "bytes are counted per link only with a topology; set HCOMM_TOPOLOGY");
    }
    required(bytes, "bytes") = links.carried(checkedRank(peer, communicator->self().ranks, "peer"));
  });
}
