#include "checker/checker.h"

#include <fmt/core.h>

#include <algorithm>

#include "checker/results.h"
#include "checker/rules.h"

namespace hcomm::inspect {
namespace {

Round signalledBy(const Interpreter& rank) { return rank.actor().clock.signalled; }
Round heardBy(const Interpreter& rank) { return rank.actor().clock.heard; }

// Once no rank can go on. A peer that has returned never signals on this call's side again.
void requireNoneWaiting(const std::vector<Interpreter>& ranks) {
  const auto stuck = std::ranges::find_if(ranks, &Interpreter::waiting);
  if (stuck == ranks.end()) return;
  const Actor& waiter = stuck->actor();
  const Actor& absent = std::ranges::min_element(ranks, {}, signalledBy)->actor();
  throw Fault{
      FaultKind::kDeadlock,
      {waiter.site, absent.site},
      {},
      fmt::format("rank {} waits for round {}, but rank {} ends after round {}", waiter.site.rank,
                  waiter.clock.signalled.number, absent.site.rank, absent.clock.signalled.number)};
}

// A call without a whole round would compare no signatures, and leave no proof that the other side
// is free. An unanswered Signal would let a rank succeed although a peer has abandoned the call.
void requireRoundsClosed(const Actor& actor) {
  if (actor.clock.heard == actor.clock.signalled) return;
  const uint32_t round = actor.clock.signalled.number;
  throw Fault{FaultKind::kOpenRound,
              {actor.site},
              {},
              round == 0 ? "the Plan ends without a round"
                         : fmt::format("the Plan ends without a Wait for round {}", round)};
}

}  // namespace

Checker::Checker(int ranks, uint64_t stageBytes, int sides)
    : stageBytes_(stageBytes), memory_(ranks, sides), heard_(ranks) {}

std::optional<Fault> Checker::check(const Call& call) {
  try {
    run(call);
  } catch (const Fault& fault) {
    return fault;
  }
  std::optional<Fault> fault = findWrongResult(call, number_, memory_);
  if (fault) {
    const Site unwritten{fault->extent->owner, number_, {}, "where no step writes them"};
    fault->sites = {lastWriterOf(call, *fault->extent).value_or(unwritten)};
  }
  return fault;
}

void Checker::run(const Call& call) {
  memory_.open(call, ++number_);
  requireSoundLaunches(call, number_, stageBytes_);
  Ranks ranks;
  ranks.reserve(call.size());
  for (int rank = 0; rank < std::ssize(call); ++rank) {
    const Clock clock =
        ranks.emplace_back(call, memory_, rank, number_, heard_.at(rank)).actor().clock;
    rewriteBuffers(call, {{rank, number_, {}, "the user, just before the call"}, clock});
  }

  do {
    advanceAll(ranks);
  } while (releaseWaiters(ranks));
  requireNoneWaiting(ranks);

  for (const Interpreter& rank : ranks) {
    const auto& [site, clock] = rank.actor();
    requireRoundsClosed(rank.actor());
    rewriteBuffers(call, {{site.rank, number_, {}, "the user, just after the call"}, clock});
    heard_[site.rank] = clock.heard;
  }
}

// A rank that reads a word too early fails before the writer has had its turn. The race is the
// cause, so the other ranks run on, in case one of them shows it.
void Checker::advanceAll(Ranks& ranks) {
  std::optional<Fault> first;
  for (Interpreter& rank : ranks) {
    try {
      rank.advance();
    } catch (const Fault& fault) {
      if (fault.kind == FaultKind::kRace) throw;
      if (!first) first = fault;
    }
  }
  if (first) throw Fault(*first);
}

bool Checker::releaseWaiters(Ranks& ranks) {
  const Round reached = signalledBy(*std::ranges::min_element(ranks, {}, signalledBy));
  bool released = false;
  for (Interpreter& rank : ranks) {
    if (!rank.waiting() || signalledBy(rank) > reached) continue;
    rank.release();
    released = true;
  }
  memory_.forgetBefore(heardBy(*std::ranges::min_element(ranks, {}, heardBy)));
  return released;
}

void Checker::rewriteBuffers(const Call& call, const Actor& user) {
  const int rank = user.site.rank;
  memory_.noteWrite(user, {plan::Region::kInput, rank, 0, call[rank].launch.inputBytes});
  memory_.noteWrite(user, {plan::Region::kOutput, rank, 0, call[rank].launch.outputBytes});
}

// The call has run without a Fault, so it depends on no earlier one and runs alike on its own.
std::optional<Site> Checker::lastWriterOf(const Call& call, const Extent& extent) const {
  Checker again(static_cast<int>(call.size()), stageBytes_);
  again.number_ = number_ - 1;
  again.memory_.watch(extent);
  again.run(call);
  return again.memory_.lastWatchedWriter();
}

}  // namespace hcomm::inspect
