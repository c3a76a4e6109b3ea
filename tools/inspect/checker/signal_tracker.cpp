#include "checker/signal_tracker.h"

#include <fmt/core.h>

#include <algorithm>

#include "checker/call_clocks.h"

namespace hcomm::inspect {

void SignalTracker::signal(Actor& actor) {
  const int rank = actor.site.rank;
  Signalled signalled{actor.site, {{hosts_.of(rank), actor.clock.ticks}}};
  for (const int peer : roundOf(actor).tell) {
    if (hosts_.together(rank, peer) || hosts_.gateway(rank, hosts_.of(peer)) != peer) {
      failAt(actor.site, FaultKind::kMalformed,
             fmt::format("rank {} is told, but is no gateway of rank {}", peer, rank));
    }
    signalled.published[hosts_.of(peer)] = putTracker_.sendFlag(actor, peer);
  }
  putTracker_.requireFlagged(actor);
  signals_[rank].push_back(std::move(signalled));
  ++actor.clock.ticks[actor.clock.timeline];
}

bool SignalTracker::wait(Actor& actor) const {
  const plan::Round round = roundOf(actor);
  const uint32_t number = actor.clock.signalled.number;
  const auto isAbsent = [&](int peer) { return signals_[peer].size() < number; };
  if (std::ranges::any_of(round.hear, isAbsent)) return false;
  const int host = hosts_.of(actor.site.rank);
  for (const int peer : round.hear) {
    const auto& [site, published] = signals_[peer][number - 1];
    const auto here = published.find(host);
    if (here == published.end()) {
      throw Fault{FaultKind::kUntold,
                  {site, actor.site},
                  {},
                  fmt::format("rank {} waits for rank {}, which does not tell host {} of round {}",
                              actor.site.rank, peer, host, number)};
    }
    merge(actor.clock.ticks, here->second);
  }
  for (const int peer : round.tell) putTracker_.drain(actor, peer);
  return true;
}

// Without this, a rank could start using the other buffer half while a peer is still in it, or
// could succeed although a peer has made a different call.
void SignalTracker::requireAllHeard(const Actor& actor) const {
  for (int peer = 0; peer < std::ssize(signals_); ++peer) {
    const size_t timeline = peer * Order::kTimelines;
    const uint32_t opened = signals_[peer].at(0).published.at(hosts_.of(peer))[timeline];
    if (actor.clock.ticks[timeline] >= opened) continue;
    failAt(actor.site, FaultKind::kUnheard,
           fmt::format("rank {} finishes without having heard that rank {} has opened the call",
                       actor.site.rank, peer));
  }
}

plan::Round SignalTracker::roundOf(const Actor& actor) const {
  const int rank = actor.site.rank;
  const int ranks = static_cast<int>(call_.size());
  const std::vector<plan::Round>& rounds = call_[rank].launch.plan->rounds;
  plan::Round round;
  if (rounds.empty()) {
    for (int peer = 0; peer < ranks; ++peer) round.hear.push_back(peer);
    for (int host = 0; host < hosts_.count(); ++host) {
      if (host != hosts_.of(rank)) round.tell.push_back(hosts_.gateway(rank, host));
    }
    return round;
  }
  round = rounds[(actor.clock.signalled.number - 1) % rounds.size()];
  const auto isNoRank = [&](int peer) { return peer < 0 || peer >= ranks; };
  if (std::ranges::any_of(round.tell, isNoRank) || std::ranges::any_of(round.hear, isNoRank)) {
    failAt(actor.site, FaultKind::kMalformed, "the round lists a rank that there isn't");
  }
  return round;
}

}  // namespace hcomm::inspect
