// Recursive doubling between hosts, for a small AllReduce or Reduce. Each host's first rank, its
// leader, folds that host's inputs. The leaders then pair off log2(hosts) times, exchanging
// partials and folding the lower host's first, so that both get the same bits. Each host beyond the
// largest power of two first hands its partial to another host, which later sends it the result.
#include <bit>

#include "ops/algorithms.h"
#include "ops/multihost/multihost_builder.h"

namespace hcomm::ops {
namespace {

int doublingsFor(const AlgorithmBuilder& builder) {
  return std::bit_width(static_cast<unsigned>(builder.tuning.machine.hosts.count())) - 1;
}

// A rank's one slot holds its input, or a leader's result. Partial 0 is a host's own, where another
// is still to be handed in, and partial 1 + i is what it has before exchange i.
class Doubling : MultihostBuilder {
 public:
  explicit Doubling(AlgorithmBuilder& given)
      : MultihostBuilder(given, 1, doublingsFor(given) + 2),
        self_(given.rank),
        doublings_(doublingsFor(given)),
        pairing_(1 << doublings_),
        leads_(self_ == leaderOf(host)),
        beyond_(host >= pairing_),
        helps_(leads_ && host + pairing_ < hosts.count()) {}

  void write() {
    forEachChunk([&] {
      builder.scope([&] { foldOwnHost(); });
      if (hosts.count() != pairing_) builder.scope([&] { handIn(); });
      for (int step = 0; step < doublings_; ++step) builder.scope([&] { exchangePartials(step); });
      handOut();
    });
  }

 private:
  int leaderOf(int where) const { return hosts.rankAt(where, 0); }

  void foldOwnHost() {
    const Address own = builder.at(plan::input(), offset);
    if (!leads_) {
      builder.copy(slot(self_, 0), own, most);
      return barrier({}, {});
    }
    barrier({}, localPeers);
    const Value inStage = slot(self_, 0).offset;
    plan::ReducePartial step = foldOfHost(
        [&](int rank) { return rank == self_ ? own : builder.at(plan::stageOf(rank), inStage); },
        most);
    step.outputs = {partial(self_, helps_ ? 0 : 1)};
    builder.append(std::move(step));
  }

  void handIn() {
    if (helps_) {
      const int other = leaderOf(host + pairing_);
      barrier({}, {other});
      return merge(partial(self_, 0), partial(other, 1), 1);
    }
    if (!leads_ || !beyond_) return barrier({}, {});
    builder.put(leaderOf(host - pairing_), partial(self_, 1), widened(most));
    barrier({leaderOf(host - pairing_)}, {});
  }

  void exchangePartials(int step) {
    if (!leads_ || beyond_) return barrier({}, {});
    const int other = leaderOf(host ^ (1 << step));
    builder.put(other, partial(self_, 1 + step), widened(most));
    barrier({other}, {other});
    merge(partial(std::min(self_, other), 1 + step), partial(std::max(self_, other), 1 + step),
          2 + step);
  }

  void merge(Address first, Address second, int into) {
    builder.append(plan::ReducePartial{
        .partials = {first, second}, .outputs = {partial(self_, into)}, .bytes = most});
  }

  void handOut() {
    const int source = leaderOf(host % pairing_);
    const Address result = slot(source, 0);
    if (self_ == source) {
      builder.append(plan::ReducePartial{.partials = {partial(self_, 1 + doublings_)},
                                         .outputs = {result},
                                         .bytes = most,
                                         .finishes = true});
    }
    std::vector<int> told;
    if (helps_) builder.put(told.emplace_back(leaderOf(host + pairing_)), result, most);
    barrier(told, self_ == source ? std::vector<int>() : std::vector{source});
    if (builder.receives(self_)) builder.copy(builder.at(plan::output(), offset), result, most);
  }

  const int self_, doublings_;
  const int pairing_;  // How many hosts take part in the exchanges.
  const bool leads_, beyond_;
  const bool helps_;  // It leads, and stands in for a host that is beyond.
};

}  // namespace

void doubling(AlgorithmBuilder& builder) { Doubling(builder).write(); }

}  // namespace hcomm::ops
