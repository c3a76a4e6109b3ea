// The Plan that moves the rows of a dispatch or a combine, and the table that tells it which.
//
// In each round a rank stages some rows, signals, copies those that stay with it, waits, and takes
// its rows from the peers' staging. Rounds use the two halves of the staging area in turn.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "ops/moe/table.h"
#include "ops/tuning.h"
#include "plan/plan.h"

namespace hcomm::ops {

struct RowSchedulePlanKey {
  auto operator<=>(const RowSchedulePlanKey&) const = default;  // NOLINT(modernize-use-nullptr)

  bool weightedSums = false;
  Quantisation quantisation = Quantisation::kNone;  // Of the rows that are staged.
  DataType type = DataType::kUint8;                 // Of the input, if it does either.
  bool streamed = false;                            // The output is too large to stay in the cache.
};

plan::Plan rowSchedulePlan(const RowSchedulePlanKey& planKey, int rank, const Machine& machine);

// begin() keeps the lists' memory, so that a warm call allocates none.
class RowSchedule {
 public:
  struct Move {
    uint64_t to, from, bytes;
  };

  // The longest that a half of the staging area can be.
  static uint64_t mostHalfBytes(const Tuning& tuning);

  void begin(uint64_t halfBytes);
  // Where the current round's half lies in any rank's staging area.
  uint64_t half() const { return rounds_.size() % 2 * halfBytes_; }

  // From the input to this rank's staging area. Where rows are quantised, `bytes` is of the input.
  void stage(const Move& move) { staged_.push_back(move); }
  // From there to the host of rank `to`, which is this rank's gateway.
  void put(const Move& move) { puts_.push_back(move); }
  // From the input to the output.
  void keep(const Move& move) { kept_.push_back(move); }
  // From the ranks' staging areas to the output.
  void take(const Move& move) { taken_.push_back(move); }

  // Instead of those two: some terms, and then the part of the output that gets their sum.
  void addTerm(const plan::Term& term) { terms_.push_back(term); }
  void weightedSum(uint64_t to, uint64_t bytes);

  void endRound();

  void writeTo(Table& table) const;
  uint64_t stageBytes() const { return std::min<uint64_t>(rounds_.size(), 2) * halfBytes_; }

  // The table holds the offset of each of these lists, then the Rounds, and then the lists.
  enum List : uint8_t { kStaged, kPut, kKept, kTaken, kSums, kTerms, kLists };
  // A round's part of one list, in bytes from the start of that list.
  struct Range {
    uint64_t begin = 0, end = 0;
  };
  using Round = std::array<Range, kTerms>;
  struct Sum {
    uint64_t to, bytes, firstTerm, terms;
  };

 private:
  uint64_t halfBytes_ = 0;
  std::vector<Round> rounds_;
  std::vector<Move> staged_, puts_, kept_, taken_;
  std::vector<Sum> sums_;
  std::vector<plan::Term> terms_;
  size_t termsSummed_ = 0;
};

}  // namespace hcomm::ops
