// The collectives, each described by who sends what to whom.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hcomm {

enum class Collective : uint8_t {
  kBarrier,
  kAllReduce,
  kReduce,
  kReduceScatter,
  kAllGather,
  kGather,
  kBroadcast,
  kScatter,
  kAlltoAll,
  kReduceScatterv,
  kAllGatherv,
  kAlltoAllv,
  kBatchAlltoAllv,
  // AllGathers inside other calls, with names of their own so that a mismatch shows.
  kWindowRegister,
  kSplit,
  kGrow,
  // Runs on the vector cores, without a Plan. Its signature's root is the number of blocks.
  kKernel,
  kAllReduceAddRmsNorm,
  // The mixture-of-experts operators, whose Plans are in ops/moe.
  kAfdCreate,
  kA2e,
  kE2a,
  kDispatch,
  kCombine,
  kAlltoAllDetour,
  kReduceScatterDetour,
};

enum class Root : uint8_t { kNone, kSends, kReceives };

// Argument checks and algorithms both work from these, and neither names a collective.
struct CollectiveTraits {
  std::string_view name;
  Root root = Root::kNone;
  bool splitInput = false;   // Each receiver gets its own block of the input; else all get all.
  bool splitOutput = false;  // Each sender fills its own block of the output.
  bool reduces = false;
  bool irregular = false;   // The blocks are listed in the call's table.
  bool batched = false;     // The table lists several exchanges.
  bool normalises = false;  // See Plan::normalises.
  bool bare = false;        // Its signature holds none of the user's arguments.

  constexpr bool scatters() const { return splitInput && root != Root::kNone; }
  constexpr bool sends(int rank, int rootRank) const {
    return root != Root::kSends || rank == rootRank;
  }
  constexpr bool receives(int rank, int rootRank) const {
    return root != Root::kReceives || rank == rootRank;
  }
};

inline constexpr std::array kCollectiveTraits = std::to_array<CollectiveTraits>({
    {.name = "Barrier", .bare = true},
    {.name = "AllReduce", .reduces = true},
    {.name = "Reduce", .root = Root::kReceives, .reduces = true},
    {.name = "ReduceScatter", .splitInput = true, .reduces = true},
    {.name = "AllGather", .splitOutput = true},
    {.name = "Gather", .root = Root::kReceives, .splitOutput = true},
    {.name = "Broadcast", .root = Root::kSends},
    {.name = "Scatter", .root = Root::kSends, .splitInput = true},
    {.name = "AlltoAll", .splitInput = true, .splitOutput = true},
    {.name = "ReduceScatterv", .splitInput = true, .reduces = true, .irregular = true},
    {.name = "AllGatherv", .splitOutput = true, .irregular = true},
    {.name = "AlltoAllv", .splitInput = true, .splitOutput = true, .irregular = true},
    {.name = "BatchAlltoAllv",
     .splitInput = true,
     .splitOutput = true,
     .irregular = true,
     .batched = true},
    {.name = "CommWindowRegister", .splitOutput = true, .bare = true},
    {.name = "CommSplit", .splitOutput = true, .bare = true},
    {.name = "CommGrow", .splitOutput = true, .bare = true},
    {.name = "Kernel", .splitOutput = true},
    {.name = "AllReduceAddRmsNorm", .reduces = true, .normalises = true},
    {.name = "AfdCreate", .splitOutput = true, .bare = true},
    {.name = "A2e", .bare = true},
    {.name = "E2a", .bare = true},
    // These two have the traits of the AllGathers that they begin with.
    {.name = "Dispatch", .splitOutput = true, .bare = true},
    {.name = "Combine", .splitOutput = true, .bare = true},
    {.name = "AlltoAllDetour", .splitInput = true, .splitOutput = true},
    {.name = "ReduceScatterDetour", .splitInput = true, .reduces = true},
});

constexpr const CollectiveTraits& traitsOf(Collective collective) {
  return kCollectiveTraits[static_cast<size_t>(collective)];
}

// A call's table is an array of 64-bit words: this rank's PreMulSum factor, then for each exchange
// of an irregular collective the longest part that this rank sends, and one Row per peer.
namespace table {

struct Row {
  uint64_t sendOffset, sendBytes, recvOffset, recvBytes;
};

inline constexpr uint64_t kFactor = 0;
inline constexpr uint64_t kFirstExchange = 8;

// Byte offsets within one exchange.
inline constexpr uint64_t kLongest = 0;
constexpr uint64_t rowOf(int peer) { return 8 + peer * sizeof(Row); }
constexpr uint64_t exchangeBytes(int ranks) { return rowOf(ranks); }

// The longest part that fits in a header beside its length.
inline constexpr uint64_t kMostTinyBytes = 40;

}  // namespace table
}  // namespace hcomm
