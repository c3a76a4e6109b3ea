// What the checker is given: every rank's launch for one call, and what the call should achieve.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/hosts.h"
#include "core/plan.h"
#include "core/topology.h"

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
  // Instead of those two, for the one row that is its operand.
  Quantisation quantisation = Quantisation::kNone;
  uint64_t rowBytes = 0;
};

// The order of a fold across hosts: some of a ExpectedOutput's sources, and then other hosts'
// partials.
struct FoldOrder {
  std::vector<int> sources;
  std::vector<FoldOrder> partials;
};

// One part of a rank's output.
struct ExpectedOutput {
  enum class Kind : uint8_t {
    kCopy,      // Of its one source.
    kComputed,  // By `formula` from the sources in this order, without the first `value` bytes.
    kFilled,    // With the byte `value`.
    kNumber,    // The low bytes of `value`.
  };

  Range to;
  std::vector<Source> sources;
  Kind kind = Kind::kCopy;
  Formula formula;
  uint64_t value = 0;
  std::optional<FoldOrder> foldOrder;  // Instead of the order of `sources`.
};

// A rank has two strands of paired calls. Each runs its own calls in order, and they are ordered
// against each other only as this says.
struct Order {
  static constexpr int kTimelines = 2;

  int timeline = 0;
  uint64_t after = 0;    // How many calls the other strand has finished when this one starts.
  bool answers = false;  // It may load the words that the last of those stored.
};

struct RankCall {
  plan::Launch launch;  // Without a Plan, if the rank has no part in a paired call.
  std::vector<uint64_t> table;
  std::vector<Range> sent;  // The parts of the input that some delivery is made from.
  std::vector<ExpectedOutput> expected;
  Order order;
  std::shared_ptr<const plan::Plan> plan;  // Keeps the launch's Plan alive.
};

using Call = std::vector<RankCall>;  // By rank.

// What a sequence of calls runs on.
struct SystemModel {
  int ranks() const { return topology.ranks(); }

  Topology topology;
  uint64_t stageBytes = 0;  // The layout's, for one rank on one side.
  int halves = 2;
  // Of paired Plans: from one rank's part of the window to the next, and each part's length.
  uint64_t windowStride = 1;
  std::vector<uint64_t> windowBytes = std::vector<uint64_t>(topology.ranks());
  Hosts hosts;
};

}  // namespace hcomm::inspect
