#include "ops/moe/row_schedule.h"

#include <algorithm>
#include <cstddef>

#include "plan/builder.h"

namespace hcomm::ops {
namespace {

using plan::Address;
using plan::Value;
using Move = Itinerary::Move;
using Round = Itinerary::Round;
using Sum = Itinerary::Sum;

// Where each list starts. The rounds follow the head, and end where the first list starts.
struct ItineraryHead {
  uint64_t staged, shipped, kept, taken, sums, terms;
};

class ItineraryScript : public plan::Builder {
 public:
  ItineraryScript(const ItineraryRecipe& recipe, int rank, const Machine& machine)
      : Builder(machine.ranks, recipe.type, recipe.blends ? ReduceOp::kPreMulSum : ReduceOp::kSum),
        recipe_(recipe),
        rank_(rank),
        spansHosts_(machine.hosts.several()) {
    plan().quantisation = recipe.quantisation;
  }

  void write() {
    const Value end = field(0, offsetof(ItineraryHead, staged));
    loop(sizeof(ItineraryHead), end, sizeof(Round), [&](Value round) {
      forEach<Move>(round, offsetof(Round, staged), offsetof(ItineraryHead, staged),
                    [&](Value move) { stage(move); });
      if (spansHosts_) {
        forEach<Move>(round, offsetof(Round, shipped), offsetof(ItineraryHead, shipped),
                      [&](Value move) { send(move); });
      }
      signal();
      forEach<Move>(round, offsetof(Round, kept), offsetof(ItineraryHead, kept),
                    [&](Value move) { deliver(move, plan::input()); });
      wait();
      forEach<Move>(round, offsetof(Round, taken), offsetof(ItineraryHead, taken),
                    [&](Value move) { deliver(move, plan::stages()); });
      if (!recipe_.blends) return;
      forEach<Sum>(round, offsetof(Round, sums), offsetof(ItineraryHead, sums),
                   [&](Value sum) { blend(sum); });
    });
  }

 private:
  template <class Record>
  void forEach(Value round, size_t range, size_t list, std::invocable<Value> auto body) {
    scope([&] {
      const Value start = field(0, list);
      loop(add(start, field(round, range + offsetof(Itinerary::Range, begin))),
           add(start, field(round, range + offsetof(Itinerary::Range, end))), sizeof(Record), body);
    });
  }

  void stage(Value move) {
    const Address to = at(plan::stageOf(rank_), field(move, offsetof(Move, to)));
    const Address from = at(plan::input(), field(move, offsetof(Move, from)));
    const Value bytes = field(move, offsetof(Move, bytes));
    if (recipe_.quantisation == Quantisation::kNone) return copy(to, from, bytes);
    append(plan::Quantise{to, from, bytes});
  }

  void send(Value move) {
    const Value gateway = field(move, offsetof(Move, to));
    const Address range = at(plan::stageOf(rank_), field(move, offsetof(Move, from)));
    ship(gateway, range, field(move, offsetof(Move, bytes)));
  }

  void deliver(Value move, Address source) {
    const Address to = at(plan::output(), field(move, offsetof(Move, to)));
    const Address from = at(source, field(move, offsetof(Move, from)));
    copy(to, from, field(move, offsetof(Move, bytes)), recipe_.streamed);
  }

  void blend(Value sum) {
    const Value terms = field(0, offsetof(ItineraryHead, terms));
    append(plan::Blend{
        .to = at(plan::output(), field(sum, offsetof(Sum, to))),
        .terms = at(plan::callTable(), add(terms, field(sum, offsetof(Sum, firstTerm)))),
        .count = field(sum, offsetof(Sum, terms)),
        .bytes = field(sum, offsetof(Sum, bytes))});
  }

  const ItineraryRecipe recipe_;
  const int rank_;
  const bool spansHosts_;
};

template <class Record>
uint64_t bytesOf(const std::vector<Record>& list) {
  return list.size() * sizeof(Record);
}

}  // namespace

plan::Plan itineraryPlan(const ItineraryRecipe& recipe, int rank, const Machine& machine) {
  ItineraryScript script(recipe, rank, machine);
  script.write();
  return std::move(script.plan());
}

// However much staging there is, a piece of a row stays short enough for any engine's transfer.
uint64_t Itinerary::mostHalfBytes(const Tuning& tuning) {
  return std::min(tuning.machine.stageBytes / 2, 64 * kMiB);
}

void Itinerary::begin(uint64_t halfBytes) {
  halfBytes_ = halfBytes;
  rounds_.clear();
  for (std::vector<Move>* moves : {&staged_, &shipped_, &kept_, &taken_}) moves->clear();
  sums_.clear();
  terms_.clear();
  termsBlended_ = 0;
}

void Itinerary::blend(uint64_t to, uint64_t bytes) {
  sums_.push_back({to, bytes, termsBlended_ * sizeof(plan::Term), terms_.size() - termsBlended_});
  termsBlended_ = terms_.size();
}

void Itinerary::endRound() {
  const Round last = rounds_.empty() ? Round() : rounds_.back();
  rounds_.push_back({{last.staged.end, bytesOf(staged_)},
                     {last.shipped.end, bytesOf(shipped_)},
                     {last.kept.end, bytesOf(kept_)},
                     {last.taken.end, bytesOf(taken_)},
                     {last.sums.end, bytesOf(sums_)}});
}

void Itinerary::writeTo(Table& table) const {
  table.clear();
  table.append(ItineraryHead{});
  table.appendAll(std::span(rounds_));
  table.replace(
      0, ItineraryHead{table.appendAll(std::span(staged_)), table.appendAll(std::span(shipped_)),
                       table.appendAll(std::span(kept_)), table.appendAll(std::span(taken_)),
                       table.appendAll(std::span(sums_)), table.appendAll(std::span(terms_))});
}

}  // namespace hcomm::ops
