#include "checker/checker.h"

#include <fmt/core.h>

#include <algorithm>

#include "checker/results.h"
#include "checker/rules.h"

namespace hcomm::inspect {
namespace {

Ticks ticksKnownToAll(const std::vector<Interpreter>& ranks) {
  Ticks least = ranks.front().actor().clock.ticks;
  for (const Interpreter& rank : ranks) {
    for (size_t timeline = 0; timeline < least.size(); ++timeline) {
      least[timeline] = std::min(least[timeline], tickOf(rank.actor().clock.ticks, timeline));
    }
  }
  return least;
}

// Call this once no rank can advance. A peer that has returned never signals in this call's buffer
// half again, so a rank that is still waiting is deadlocked.
void requireNoneWaiting(const std::vector<Interpreter>& ranks, const SignalTracker& signals) {
  const auto blocked = std::ranges::find_if(ranks, &Interpreter::waiting);
  if (blocked == ranks.end()) return;
  const Actor& waiter = blocked->actor();
  const Interpreter& absent = ranks[signals.absentFrom(waiter, *blocked->waiting()).value()];
  throw Fault{
      FaultKind::kDeadlock,
      {waiter.site, absent.actor().site},
      {},
      fmt::format("rank {} waits for round {}, but rank {} {} after round {}", waiter.site.rank,
                  waiter.clock.signals + blocked->waiting()->ahead, absent.actor().site.rank,
                  absent.waiting() != nullptr ? "waits" : "ends", absent.actor().clock.signals)};
}

// A Signal without a Wait would let a rank succeed although a peer, whose buffer it has read, has
// abandoned the call. Across hosts, the Wait also ends the rank's Puts. So only a Plan for named
// peers on one host may end with Signals. The Interpreter checks its reads one by one.
void requireRoundsClosed(const Actor& actor, bool mayEndWithSignals) {
  const uint32_t round = actor.clock.signals;
  if (round != 0 && (mayEndWithSignals || actor.clock.signalsAtLatestWait == round)) return;
  failAt(actor.site, FaultKind::kOpenRound,
         round == 0 ? "the Plan ends without a round"
                    : fmt::format("the Plan ends without a Wait for round {}", round));
}

// Without this, a rank could start using the other buffer half while a peer is still in it, or
// could succeed although a peer has made a different call.
void requireAllHeard(const Actor& actor, const SignalTracker& signals) {
  if (const std::optional<int> peer = signals.unheardBy(actor)) {
    failAt(actor.site, FaultKind::kUnheard,
           fmt::format("rank {} finishes without having heard that rank {} has opened the call",
                       actor.site.rank, *peer));
  }
}

}  // namespace

Checker::Checker(SystemModel system)
    : system_(std::move(system)),
      memory_(system_),
      putTracker_(system_.ranks()),
      callClocks_(system_.ranks()),
      clocks_(system_.ranks()) {}

std::optional<Fault> Checker::check(const Call& call) {
  try {
    run(call);
  } catch (const Fault& fault) {
    return fault;
  }
  std::optional<Fault> fault = findWrongResult(call, number_, memory_);
  if (fault) {
    const Site unwritten{fault->extent->owner, number_, {}, "where no step writes them"};
    fault->sites = {memory_.lastWriterOf(*fault->extent).value_or(unwritten)};
  }
  return fault;
}

void Checker::run(const Call& call) {
  memory_.open(call, ++number_);
  requireSoundLaunches(call, number_, system_);
  SignalTracker signalTracker(call, system_.hosts, putTracker_);
  const CallState state{call, number_, system_, memory_, postTracker_, putTracker_, signalTracker};
  isPaired(call) ? runPaired(state) : runRounds(state);
}

void Checker::runRounds(const CallState& state) {
  const Call& call = state.call;
  memory_.takeNextHalf();
  Ranks ranks;
  ranks.reserve(call.size());
  for (int rank = 0; rank < std::ssize(call); ++rank) {
    const Clock clock = startRounds(rank);
    ranks.emplace_back(state, rank, clock, number_);
    rewriteBuffers(call, {{rank, number_, {}, "the user, just before the call"}, clock});
  }

  do {
    advanceAll(ranks);
  } while (releaseWaiters(ranks));
  requireNoneWaiting(ranks, state.signalTracker);

  for (const Interpreter& rank : ranks) {
    const plan::Plan& plan = *call[rank.actor().site.rank].launch.plan;
    requireRoundsClosed(rank.actor(), !system_.hosts.several() && !plan.peerLists.empty());
  }
  for (const Interpreter& rank : ranks) {
    const auto& [site, clock] = rank.actor();
    putTracker_.requireFlagged(rank.actor());
    requireAllHeard(rank.actor(), state.signalTracker);
    rewriteBuffers(call, {{site.rank, number_, {}, "the user, just after the call"}, clock});
    clocks_[site.rank] = clock;
  }
}

Clock Checker::startRounds(int rank) const {
  Clock clock{static_cast<uint32_t>(rank * Order::kTimelines), clocks_.at(rank).ticks};
  if (clock.ticks.empty()) clock.ticks.resize(system_.ranks() * Order::kTimelines);
  ++clock.ticks[clock.timeline];
  return clock;
}

// Every rank finishes this call before any starts the next. The clocks take nothing from that, so
// they also stand for the schedules in which a rank is several calls ahead.
void Checker::runPaired(const CallState& state) {
  Ranks ranks;
  for (int rank = 0; rank < std::ssize(state.call); ++rank) {
    const RankCall& own = state.call[rank];
    if (own.launch.plan == nullptr) continue;
    const CallClocks::Start start = callClocks_.start({rank, number_, {}, "the launch"}, own.order);
    ranks.emplace_back(state, rank, start.clock, own.order.answers ? start.follows : number_);
  }

  uint64_t posts = 0;
  do {
    posts = postTracker_.posts();
    advanceAll(ranks);
  } while (postTracker_.posts() != posts);

  for (const Interpreter& rank : ranks) {
    rank.requireNotAwaiting();
    Actor ending = rank.actor();
    putTracker_.requireFlagged(ending);
    putTracker_.drainAll(ending);
    callClocks_.finish(ending);
  }
}

// A rank that reads a word too early fails before the writer has run. The real cause is the race,
// so the other ranks keep running in case one of them reveals it.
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
  bool released = false;
  for (Interpreter& rank : ranks) released |= rank.release();
  const Ticks known = ticksKnownToAll(ranks);
  memory_.forgetIf([&](const Access& old) { return old.tick <= tickOf(known, old.timeline); });
  return released;
}

void Checker::rewriteBuffers(const Call& call, const Actor& user) {
  const int rank = user.site.rank;
  memory_.recordAccess(user, AccessKind::kWrite,
                       {plan::Region::kInput, rank, 0, call[rank].launch.inputBytes});
  memory_.recordAccess(user, AccessKind::kWrite,
                       {plan::Region::kOutput, rank, 0, call[rank].launch.outputBytes});
}

}  // namespace hcomm::inspect
