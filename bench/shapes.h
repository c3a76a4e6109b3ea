// The counts and offsets of each collective on one rank, and where its output must come from.
#pragma once

#include <cstddef>
#include <vector>

#include "control_comm.h"

namespace hcomm::bench {

inline constexpr size_t kExchangesInBatch = 4;

// Which rank this is, and which is the root if the collective has one.
struct Role : RankInfo {
  int root = 0;
};

// A run of output elements, and the input that they must equal. Offsets and counts are in elements.
struct Segment {
  static constexpr int kReduced = -1;

  size_t outputOffset;
  size_t count;
  int source;  // A rank, or kReduced for the reduction over all of them.
  size_t inputOffset;
};

// Per-peer arguments, as the v forms take them.
struct Blocks {
  std::vector<size_t> counts;
  std::vector<size_t> offsets;
};

// The order of a rank's send and its receive.
enum class SendOrder { kSendFirst, kReceiveFirst, kConcurrent };

// One rank's part in a call. It is all that checking needs to know about a collective.
struct Shape {
  size_t count = 0;  // nccl-tests' count column: the call's count argument.
  size_t total = 0;  // nccl-tests' size column, but in elements. Every rank has the same.
  size_t inputCount = 0;
  size_t outputCount = 0;
  std::vector<Segment> expected;
  Blocks sent;
  Blocks received;
  int sendTo = 0;
  int receiveFrom = 0;
  SendOrder sendOrder = SendOrder::kConcurrent;
};

// Each of these comes as near to `wantedTotal` elements as the operation allows.
Shape allReduceShape(size_t wantedTotal, Role self);
Shape allGatherShape(size_t wantedTotal, Role self);
Shape reduceScatterShape(size_t wantedTotal, Role self);
Shape alltoAllShape(size_t wantedTotal, Role self);
Shape broadcastShape(size_t wantedTotal, Role self);
Shape reduceShape(size_t wantedTotal, Role self);
Shape gatherShape(size_t wantedTotal, Role self);
Shape scatterShape(size_t wantedTotal, Role self);
Shape allGathervShape(size_t wantedTotal, Role self);
Shape reduceScattervShape(size_t wantedTotal, Role self);
Shape alltoAllvShape(size_t wantedTotal, Role self);
Shape batchAlltoAllvShape(size_t wantedTotal, Role self);
Shape roundTripShape(size_t wantedTotal, Role self);
Shape ringShape(size_t wantedTotal, Role self);
Shape emptyShape(size_t wantedTotal, Role self);

}  // namespace hcomm::bench
