// The checker's input: every rank's launch for one call, and the outputs that the call should
// produce.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "plan/plan.h"
#include "topology/hosts.h"
#include "topology/topology.h"

namespace hcomm::inspect {

// Addresses in one rank's own memory. Nothing is ever read or written through them.
struct Range {
  uint64_t begin = 0, end = 0;

  uint64_t bytes() const { return end - begin; }
  bool overlaps(Range other) const {
    return begin < other.end && other.begin < end && bytes() != 0 && other.bytes() != 0;
  }
  bool operator==(const Range&) const = default;
};

struct Source {
  int rank;
  uint64_t address;
};

// How a step computes its result from its operands.
struct Formula {
  auto operator<=>(const Formula&) const = default;  // NOLINT(modernize-use-nullptr)

  DataType type{};
  ReduceOp op{};
  std::vector<uint64_t> weights;  // One for each operand, unless the ranks' headers have them.
  // A quantisation uses these two fields instead of `op` and `weights`. Its only operand is a row.
  Quantisation quantisation = Quantisation::kNone;
  uint64_t rowBytes = 0;
};

// The order of a reduction across hosts: first some of an ExpectedOutput's sources, by index, and
// then the partial results of other hosts.
struct FoldOrder {
  std::vector<int> sources;
  std::vector<FoldOrder> partials;
};

// One part of a rank's output.
struct ExpectedOutput {
  enum class Kind : uint8_t {
    kCopy,      // A copy of its only source.
    kComputed,  // `formula` over the sources in order, skipping the first `value` bytes.
    kFilled,    // Every byte is `value`.
    kNumber,    // The low bytes of `value`.
  };

  Range to;
  std::vector<Source> sources;
  Kind kind = Kind::kCopy;
  Formula formula;
  uint64_t value = 0;
  std::optional<FoldOrder> foldOrder;  // If set, it replaces the order of `sources`.
};

// A paired call synchronises pairs of ranks with Post and Await, instead of using rounds. Each rank
// has two timelines of paired calls, one for a2e and one for e2a. A timeline runs its calls in
// order, and this struct gives the only ordering between the two.
struct Order {
  static constexpr int kTimelines = 2;

  int timeline = 0;
  uint64_t after = 0;    // The calls that the other timeline must finish before this one.
  bool answers = false;  // Whether this call may load words that the last of those stored.
};

struct RankCall {
  plan::Launch launch;  // Has no Plan if the rank takes no part in a paired call.
  std::vector<uint64_t> table;
  std::vector<Range> sent;  // The parts of the input that some expected output comes from.
  std::vector<ExpectedOutput> expected;
  Order order;
  std::shared_ptr<const plan::Plan> plan;  // Keeps the launch's Plan alive.
};

using Call = std::vector<RankCall>;  // By rank.

// The simulated communicator that a sequence of calls runs on.
struct SystemModel {
  int ranks() const { return topology.ranks(); }

  Topology topology;
  uint64_t stageBytes = 0;  // The size of one rank's staging area in one buffer half.
  int halves = 2;
  // For paired Plans: the distance between ranks' parts of the window, and each part's length.
  uint64_t windowStride = 1;
  std::vector<uint64_t> windowBytes = std::vector<uint64_t>(topology.ranks());
  Hosts hosts;
};

}  // namespace hcomm::inspect
