// Dispatch and combine. Each first gathers every rank's arguments, so that if one rank must refuse
// the call, all do.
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
  // Only the call that has the turn may use these.
  uint64_t number = 0;                  // Of the dispatch, among the communicator's collectives.
  std::optional<ops::Routing> routing;  // Unless the dispatch has yet to run, or was refused.
};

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
