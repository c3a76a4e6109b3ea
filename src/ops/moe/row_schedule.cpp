#include "ops/moe/row_schedule.h"

#include <algorithm>
#include <cstddef>

#include "plan/builder.h"

namespace hcomm::ops {
namespace {

using Move = RowSchedule::Move;
using Round = RowSchedule::Round;
using Sum = RowSchedule::Sum;
using Head = std::array<uint64_t, RowSchedule::kLists>;

class RowScheduleBuilder : public plan::Builder {
 public:
  RowScheduleBuilder(const RowSchedulePlanKey& key, int rank, const Machine& machine)
      : Builder(machine.ranks, key.type, key.weightedSums ? ReduceOp::kPreMulSum : ReduceOp::kSum),
        key_(key),
        rank_(rank),
        spansHosts_(machine.hosts.several()) {
    plan().quantisation = key.quantisation;
  }

  void write() {
    loop(sizeof(Head), startOf(RowSchedule::kStaged), sizeof(Round), [&](Value round) {
      forEach<Move>(round, RowSchedule::kStaged, [&](Value move) { stage(move); });
      if (spansHosts_) forEach<Move>(round, RowSchedule::kPut, [&](Value move) { send(move); });
      signal();
      forEach<Move>(round, RowSchedule::kKept, [&](Value move) { deliver(move, plan::input()); });
      wait();
      forEach<Move>(round, RowSchedule::kTaken, [&](Value move) { deliver(move, plan::stages()); });
      if (!key_.weightedSums) return;
      forEach<Sum>(round, RowSchedule::kSums, [&](Value sum) { weightedSum(sum); });
    });
  }

 private:
  Value startOf(RowSchedule::List list) { return field(0, list * kWord); }

  template <class Record>
  void forEach(Value round, RowSchedule::List list, std::invocable<Value> auto body) {
    const size_t range = list * sizeof(RowSchedule::Range);
    scope([&] {
      const Value start = startOf(list);
      loop(add(start, field(round, range + offsetof(RowSchedule::Range, begin))),
           add(start, field(round, range + offsetof(RowSchedule::Range, end))), sizeof(Record),
           body);
    });
  }

  void stage(Value move) {
    const Address to = at(plan::stageOf(rank_), field(move, offsetof(Move, to)));
    const Address from = at(plan::input(), field(move, offsetof(Move, from)));
    const Value bytes = field(move, offsetof(Move, bytes));
    if (key_.quantisation == Quantisation::kNone) return copy(to, from, bytes);
    append(plan::Quantise{to, from, bytes});
  }

  void send(Value move) {
    const Value gateway = field(move, offsetof(Move, to));
    const Address range = at(plan::stageOf(rank_), field(move, offsetof(Move, from)));
    put(gateway, range, field(move, offsetof(Move, bytes)));
  }

  void deliver(Value move, Address source) {
    const Address to = at(plan::output(), field(move, offsetof(Move, to)));
    const Address from = at(source, field(move, offsetof(Move, from)));
    copy(to, from, field(move, offsetof(Move, bytes)), key_.streamed);
  }

  void weightedSum(Value sum) {
    const Value terms = startOf(RowSchedule::kTerms);
    append(plan::WeightedSum{
        .to = at(plan::output(), field(sum, offsetof(Sum, to))),
        .terms = at(plan::callTable(), add(terms, field(sum, offsetof(Sum, firstTerm)))),
        .count = field(sum, offsetof(Sum, terms)),
        .bytes = field(sum, offsetof(Sum, bytes))});
  }

  const RowSchedulePlanKey key_;
  const int rank_;
  const bool spansHosts_;
};

uint64_t bytesOf(const auto& list) { return std::span(list).size_bytes(); }

}  // namespace

plan::Plan rowSchedulePlan(const RowSchedulePlanKey& key, int rank, const Machine& machine) {
  RowScheduleBuilder builder(key, rank, machine);
  builder.write();
  return std::move(builder.plan());
}

// However much staging there is, a piece of a row stays short enough for any engine's transfer.
uint64_t RowSchedule::mostHalfBytes(const Tuning& tuning) {
  return std::min(tuning.machine.stageBytes / 2, 64 * kMiB);
}

void RowSchedule::begin(uint64_t halfBytes) {
  halfBytes_ = halfBytes;
  rounds_.clear();
  for (std::vector<Move>* moves : {&staged_, &puts_, &kept_, &taken_}) moves->clear();
  sums_.clear();
  terms_.clear();
  termsSummed_ = 0;
}

void RowSchedule::weightedSum(uint64_t to, uint64_t bytes) {
  sums_.push_back({to, bytes, termsSummed_ * sizeof(plan::Term), terms_.size() - termsSummed_});
  termsSummed_ = terms_.size();
}

void RowSchedule::endRound() {
  const std::array ends{bytesOf(staged_), bytesOf(puts_), bytesOf(kept_), bytesOf(taken_),
                        bytesOf(sums_)};
  Round round = rounds_.empty() ? Round() : rounds_.back();
  for (size_t list = 0; list < round.size(); ++list) round[list] = {round[list].end, ends[list]};
  rounds_.push_back(round);
}

void RowSchedule::writeTo(Table& table) const {
  table.clear();
  table.append(Head{});
  table.appendAll(std::span(rounds_));
  table.replace(0, Head{table.appendAll(std::span(staged_)), table.appendAll(std::span(puts_)),
                        table.appendAll(std::span(kept_)), table.appendAll(std::span(taken_)),
                        table.appendAll(std::span(sums_)), table.appendAll(std::span(terms_))});
}

}  // namespace hcomm::ops
