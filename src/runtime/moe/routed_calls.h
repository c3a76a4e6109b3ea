// Dispatch and combine. Each begins with the ranks telling each other their arguments, so that all
// of them refuse what one of them must.
#pragma once

#include <optional>

#include "hcomm/moe.h"
#include "ops/moe/dispatch.h"
#include "runtime/communicator.h"
#include "runtime/objects.h"

namespace hcomm::runtime {

// What a routing's handle stands for.
struct RoutingRecord {
  hcommComm_t comm;
  uint64_t tokens, topk;
  // For whoever has the turn.
  uint64_t number = 0;                  // Of the dispatch, among the communicator's collectives.
  std::optional<ops::Routing> routing;  // Unless the dispatch has yet to run, or was refused.
};

template <>
struct HandleTraits<hcommRouting_t> {
  using Object = RoutingRecord;
  static constexpr const char* kName = "routing";
  static constexpr uint64_t kTag = kRoutingTag;
};
using Routings = Handles<hcommRouting_t>;

struct DispatchRequest {
  void requireBuffersApart() const;
  DispatchRequest rebound(const Rebinder& rebinder) const;

  std::shared_ptr<RoutingRecord> record;
  ops::RowFormat format;
  uint64_t experts, capacity;
  Bytes x, ids, rows, scales, counts;
};

struct CombineRequest {
  void requireBuffersApart() const;
  CombineRequest rebound(const Rebinder& rebinder) const;

  std::shared_ptr<RoutingRecord> record;
  ops::RowFormat format;
  Bytes rows, weights, y;
};

// The caller holds the communicator's handle.
void issueDispatch(Communicator& communicator, DispatchRequest request, hcommStream_t stream);
void issueCombine(Communicator& communicator, CombineRequest request, hcommStream_t stream);

}  // namespace hcomm::runtime
