#include "ops/moe/row_schedule.h"

#include <algorithm>
#include <cstddef>

#include "plan/builder.h"

namespace hcomm::ops {
namespace {

using plan::Address;
using plan::Value;
using Move = RowSchedule::Move;
using Round = RowSchedule::Round;
using Sum = RowSchedule::Sum;

// Where each list starts. The rounds follow the head, and end where the first list starts.
struct RowScheduleHead {
  uint64_t staged, wasPut, kept, taken, sums, terms;
};

class RowScheduleBuilder : public plan::Builder {
 public:
  RowScheduleBuilder(const RowSchedulePlanKey& planKey, int rank, const Machine& machine)
      : Builder(machine.ranks, planKey.type,
                planKey.weightedSums ? ReduceOp::kPreMulSum : ReduceOp::kSum),
        planKey_(planKey),
        rank_(rank),
        spansHosts_(machine.hosts.several()) {
    plan().quantisation = planKey.quantisation;
  }

  void write() {
    const Value end = field(0, offsetof(RowScheduleHead, staged));
    loop(sizeof(RowScheduleHead), end, sizeof(Round), [&](Value round) {
      forEach<Move>(round, offsetof(Round, staged), offsetof(RowScheduleHead, staged),
                    [&](Value move) { stage(move); });
      if (spansHosts_) {
        forEach<Move>(round, offsetof(Round, wasPut), offsetof(RowScheduleHead, wasPut),
                      [&](Value move) { send(move); });
      }
      signal();
      forEach<Move>(round, offsetof(Round, kept), offsetof(RowScheduleHead, kept),
                    [&](Value move) { deliver(move, plan::input()); });
      wait();
      forEach<Move>(round, offsetof(Round, taken), offsetof(RowScheduleHead, taken),
                    [&](Value move) { deliver(move, plan::stages()); });
      if (!planKey_.weightedSums) return;
      forEach<Sum>(round, offsetof(Round, sums), offsetof(RowScheduleHead, sums),
                   [&](Value sum) { weightedSum(sum); });
    });
  }

 private:
  template <class Record>
  void forEach(Value round, size_t range, size_t list, std::invocable<Value> auto body) {
    scope([&] {
      const Value start = field(0, list);
      loop(add(start, field(round, range + offsetof(RowSchedule::Range, begin))),
           add(start, field(round, range + offsetof(RowSchedule::Range, end))), sizeof(Record),
           body);
    });
  }

  void stage(Value move) {
    const Address to = at(plan::stageOf(rank_), field(move, offsetof(Move, to)));
    const Address from = at(plan::input(), field(move, offsetof(Move, from)));
    const Value bytes = field(move, offsetof(Move, bytes));
    if (planKey_.quantisation == Quantisation::kNone) return copy(to, from, bytes);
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
    copy(to, from, field(move, offsetof(Move, bytes)), planKey_.streamed);
  }

  void weightedSum(Value sum) {
    const Value terms = field(0, offsetof(RowScheduleHead, terms));
    append(plan::WeightedSum{
        .to = at(plan::output(), field(sum, offsetof(Sum, to))),
        .terms = at(plan::callTable(), add(terms, field(sum, offsetof(Sum, firstTerm)))),
        .count = field(sum, offsetof(Sum, terms)),
        .bytes = field(sum, offsetof(Sum, bytes))});
  }

  const RowSchedulePlanKey planKey_;
  const int rank_;
  const bool spansHosts_;
};

template <class Record>
uint64_t bytesOf(const std::vector<Record>& list) {
  return list.size() * sizeof(Record);
}

}  // namespace

plan::Plan rowSchedulePlan(const RowSchedulePlanKey& planKey, int rank, const Machine& machine) {
  RowScheduleBuilder builder(planKey, rank, machine);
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
  for (std::vector<Move>* moves : {&staged_, &wasPut_, &kept_, &taken_}) moves->clear();
  sums_.clear();
  terms_.clear();
  termsSummed_ = 0;
}

void RowSchedule::weightedSum(uint64_t to, uint64_t bytes) {
  sums_.push_back({to, bytes, termsSummed_ * sizeof(plan::Term), terms_.size() - termsSummed_});
  termsSummed_ = terms_.size();
}

void RowSchedule::endRound() {
  const Round last = rounds_.empty() ? Round() : rounds_.back();
  rounds_.push_back({{last.staged.end, bytesOf(staged_)},
                     {last.wasPut.end, bytesOf(wasPut_)},
                     {last.kept.end, bytesOf(kept_)},
                     {last.taken.end, bytesOf(taken_)},
                     {last.sums.end, bytesOf(sums_)}});
}

void RowSchedule::writeTo(Table& table) const {
  table.clear();
  table.append(RowScheduleHead{});
  table.appendAll(std::span(rounds_));
  table.replace(
      0, RowScheduleHead{table.appendAll(std::span(staged_)), table.appendAll(std::span(wasPut_)),
                         table.appendAll(std::span(kept_)), table.appendAll(std::span(taken_)),
                         table.appendAll(std::span(sums_)), table.appendAll(std::span(terms_))});
}

}  // namespace hcomm::ops
