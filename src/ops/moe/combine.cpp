// A token's owner sums all of its rows in one pass, which fixes their order and rounds once. It
// reads its own experts' rows in place, and the others in their ranks' staging. So all of a token's
// rows must be staged in the same round: the ranks' tokens join a round in turn, until one would
// overflow some rank's half. A row so long that top-k of it overflow a half goes in pieces.
#include <algorithm>
#include <bit>

#include "ops/moe/dispatch.h"

namespace hcomm::ops {
namespace {

class Combiner {
 public:
  Combiner(RowSchedule& schedule, const Routing& routing, const RowFormat& format,
           std::span<const float> weights, int rank, const Tuning& tuning)
      : schedule_(schedule),
        routing_(routing),
        weights_(weights),
        rank_(rank),
        hosts_(tuning.machine.hosts),
        stageBytes_(tuning.machine.stageBytes),
        rowBytes_(format.bytes()),
        pitch_(std::min(roundUp(rowBytes_, kCacheLine),
                        std::bit_floor(RowSchedule::mostHalfBytes(tuning) / routing.topk()))),
        halfBytes_(std::max(tuning.chunkBytes(1, 0), routing.topk() * pitch_)),
        used_(routing.ranks()) {}

  void write() {
    schedule_.begin(halfBytes_);
    for (uint64_t token = 0; token < routing_.mostTokens(); ++token) {
      for (uint64_t inRow = 0; inRow < rowBytes_; inRow += pitch_) {
        for (int owner = 0; owner < routing_.ranks(); ++owner) {
          if (token >= routing_.tokensOf(owner)) continue;
          if (!fits(owner, token)) {
            schedule_.endRound();
            std::ranges::fill(used_, 0);
          }
          add(owner, token, inRow);
        }
      }
    }
    schedule_.endRound();
  }

 private:
  static bool isStaged(Routing::Destination row, int owner) {
    return row.rank != Routing::kNowhere && row.rank != owner;
  }

  bool fits(int owner, uint64_t token) {
    const auto rows = routing_.destinationsOf(owner, token);
    bool allFit = true;
    for (const Routing::Destination row : rows) {
      if (isStaged(row, owner) && (used_[row.rank] += pitch_) > halfBytes_) allFit = false;
    }
    for (const Routing::Destination row : rows) {
      if (isStaged(row, owner)) used_[row.rank] -= pitch_;
    }
    return allFit;
  }

  void stageFor(int owner, const RowSchedule::Move& move) {
    schedule_.stage(move);
    if (hosts_.together(owner, rank_)) return;
    const uint64_t gateway = hosts_.gateway(rank_, hosts_.of(owner));
    schedule_.put({gateway, move.to, move.bytes});
  }

  void add(int owner, uint64_t token, uint64_t inRow) {
    const uint64_t bytes = std::min(rowBytes_ - inRow, pitch_);
    const auto rows = routing_.destinationsOf(owner, token);
    for (size_t k = 0; k < rows.size(); ++k) {
      if (rows[k].rank == Routing::kNowhere) continue;
      plan::Term term{.offset = rows[k].row * rowBytes_ + inRow};
      if (isStaged(rows[k], owner)) {
        const uint64_t inStage = schedule_.half() + used_[rows[k].rank];
        used_[rows[k].rank] += pitch_;
        if (rows[k].rank == rank_) stageFor(owner, {inStage, term.offset, bytes});
        term = {.offset = rows[k].rank * stageBytes_ + inStage, .staged = 1};
      }
      if (owner != rank_) continue;
      term.weight = std::bit_cast<uint32_t>(weights_[token * rows.size() + k]);
      schedule_.addTerm(term);
    }
    if (owner == rank_) schedule_.weightedSum(token * rowBytes_ + inRow, bytes);
  }

  RowSchedule& schedule_;
  const Routing& routing_;
  const std::span<const float> weights_;
  const int rank_;
  const Hosts& hosts_;
  const uint64_t stageBytes_, rowBytes_, pitch_, halfBytes_;
  std::vector<uint64_t> used_;  // Of each rank's half, in the current round.
};

}  // namespace

RowSchedulePlanKey planCombine(RowSchedule& schedule, const Routing& routing,
                               const RowFormat& format, std::span<const float> weights, int rank,
                               const Tuning& tuning) {
  Combiner(schedule, routing, format, weights, rank, tuning).write();
  return {.weightedSums = true, .type = format.type};
}

}  // namespace hcomm::ops
