// A rank issues its steps in order and in no time, and its transfers go on behind it. It stops only
// to hear from a peer, or to let its transfers end before it folds or returns.
#include "model/simulation.h"

#include <map>
#include <optional>
#include <queue>
#include <tuple>
#include <unordered_map>

#include "checker/walker.h"
#include "core/error.h"
#include "model/network.h"

namespace hcomm::inspect {
namespace {

constexpr uint64_t kMostSteps = 2'000'000'000;

[[noreturn]] void refuseHosts() {
  fail(hcommInvalidArgument, "the Plan is for several hosts, but the model is of one");
}

class Simulation {
 public:
  Simulation(std::span<const Call> calls, const Fabric& fabric, const Costs& costs, Folding folding)
      : calls_(calls),
        fabric_(fabric),
        folding_(folding),
        network_(fabric.topology, costs),
        ranks_(fabric.ranks()),
        tally_{.linkBytes = std::vector<uint64_t>(ranks_.size() * ranks_.size()),
               .movedBytes = std::vector<uint64_t>(ranks_.size())} {}

  Tally run() {
    for (int id = 0; id < fabric_.ranks(); ++id) {
      ranks_[id].id = id;
      resume(ranks_[id], 0);
    }
    while (!agenda_.empty()) {
      Rank& rank = ranks_[agenda_.top().second];
      agenda_.pop();
      advance(rank);
    }
    for (const Rank& rank : ranks_) {
      if (rank.walker) rank.walker->fail(FaultKind::kDeadlock, "the rank never finishes");
      tally_.seconds = std::max(tally_.seconds, rank.now);
    }
    return std::move(tally_);
  }

 private:
  struct Rank {
    int id = 0;
    size_t callsBegun = 0;
    std::optional<Walker> walker;
    const plan::Step* step = nullptr;  // To be tried again.
    double now = 0;
    double drained = 0;  // When all that it has issued has arrived.
    size_t rounds = 0;   // That it has signalled.
  };

  struct Meeting {
    std::vector<std::pair<int, double>> signals;  // Who, and when.
    std::vector<Rank*> waiters;
  };

  struct Notice {
    std::vector<std::pair<uint64_t, double>> posts;  // Each count, and when it arrives there.
    size_t awaited = 0;                              // How many of those are of no more use.
    Rank* waiter = nullptr;
  };

  void resume(Rank& rank, double time) {
    rank.now = std::max(rank.now, time);
    agenda_.emplace(rank.now, rank.id);
  }

  // Lets the other ranks catch up, if `time` is yet to come.
  bool hasReached(Rank& rank, double time) {
    if (time <= rank.now) return true;
    resume(rank, time);
    return false;
  }

  void advance(Rank& rank) {
    while (rank.walker || beginCall(rank)) {
      if (rank.step == nullptr) {
        const uint64_t before = rank.walker->stepsTaken();
        rank.step = rank.walker->next();
        tally_.steps += rank.walker->stepsTaken() - before;
        if (tally_.steps > kMostSteps) {
          fail(hcommInvalidArgument, "the call has more than {} steps to model", kMostSteps);
        }
      }
      if (rank.step == nullptr) {
        if (!hasReached(rank, rank.drained)) return;
        rank.walker.reset();
      } else {
        if (!std::visit([&](const auto& step) { return take(rank, step); }, *rank.step)) return;
        rank.step = nullptr;
      }
    }
  }

  bool beginCall(Rank& rank) {
    while (rank.callsBegun < calls_.size() && !rank.walker) {
      const RankCall& own = calls_[rank.callsBegun++][rank.id];
      if (own.launch.plan != nullptr) rank.walker.emplace(own, fabric_, rank.id, rank.callsBegun);
    }
    return rank.walker.has_value();
  }

  void carry(Rank& rank, int from, int to, uint64_t bytes) {
    if (bytes == 0) return;
    rank.drained = std::max(rank.drained, network_.carry(from, to, bytes, rank.now));
    tally_.movedBytes[rank.id] += bytes;
    if (from != to) tally_.linkBytes[from * ranks_.size() + to] += bytes;
  }

  static int ownerOf(const Rank& rank, const plan::Address& address) {
    return address.region == plan::Region::kTable ? rank.id : rank.walker->locate(address, 0).owner;
  }
  void read(Rank& rank, const plan::Address& address, uint64_t bytes) {
    if (bytes != 0) carry(rank, ownerOf(rank, address), rank.id, bytes);
  }
  void write(Rank& rank, const plan::Address& address, uint64_t bytes) {
    if (bytes != 0) carry(rank, rank.id, ownerOf(rank, address), bytes);
  }

  // The partial is written for each source, and read for each output and each source but the first.
  void passThroughScratch(Rank& rank, uint64_t bytes, size_t sources, size_t outputs) {
    tally_.folds = true;
    if (folding_ != Folding::kThroughScratch || sources == 0) return;
    const DataType type = rank.walker->plan().type;
    const uint64_t partial = bytes / sizeOf(type) * traitsOf(type).accumulatorBytes;
    carry(rank, rank.id, rank.id, (2 * sources - 1 + outputs) * partial);
  }

  uint64_t& wordAt(const Rank& rank, const plan::Address& address) {
    const Extent word = rank.walker->locate(address, kWord);
    return words_[{word.region, word.owner, word.begin}];
  }

  // Each returns whether the step is done. If not, something will resume the rank.

  bool take(Rank& /*rank*/, const auto& /*step*/) { return true; }

  static bool take(Rank& /*rank*/, const plan::Carry& /*step*/) { refuseHosts(); }
  static bool take(Rank& /*rank*/, const plan::Ship& /*step*/) { refuseHosts(); }

  bool take(Rank& rank, const plan::Load& step) {
    rank.walker->define(step.result, wordAt(rank, step.from));
    return true;
  }

  bool take(Rank& rank, const plan::Store& step) {
    wordAt(rank, step.to) = rank.walker->valueOf(step.value);
    return true;
  }

  bool take(Rank& rank, const plan::Copy& step) {
    const uint64_t bytes = rank.walker->valueOf(step.bytes);
    read(rank, step.from, bytes);
    write(rank, step.to, bytes);
    return true;
  }

  bool take(Rank& rank, const plan::Quantise& step) {
    const plan::Plan& plan = rank.walker->plan();
    const uint64_t bytes = rank.walker->valueOf(step.bytes);
    read(rank, step.from, bytes);
    write(rank, step.to, QuantisedRow{plan.quantisation, bytes / sizeOf(plan.type)}.bytes());
    return true;
  }

  // Its sources may be what earlier copies are still bringing.
  bool take(Rank& rank, const plan::Reduce& step) {
    if (!hasReached(rank, rank.drained)) return false;
    const uint64_t bytes = rank.walker->valueOf(step.bytes);
    for (const plan::Address& source : step.sources) read(rank, source, bytes);
    for (const plan::Address& output : step.outputs) write(rank, output, bytes);
    passThroughScratch(rank, bytes, step.sources.size(), step.outputs.size());
    return true;
  }

  bool take(Rank& rank, const plan::Blend& step) {
    const uint64_t bytes = rank.walker->valueOf(step.bytes);
    const std::vector<Walker::Term> terms = rank.walker->termsOf(step);
    for (const Walker::Term& term : terms) read(rank, term.row, bytes);
    write(rank, step.to, bytes);
    passThroughScratch(rank, bytes, terms.size(), 1);
    return true;
  }

  bool take(Rank& rank, const plan::Signal& /*step*/) {
    if (rank.rounds == meetings_.size()) meetings_.emplace_back();
    Meeting& meeting = meetings_[rank.rounds++];
    meeting.signals.emplace_back(rank.id, std::max(rank.now, rank.drained));
    if (meeting.signals.size() < ranks_.size()) return true;
    for (Rank* waiter : meeting.waiters) resume(*waiter, 0);
    return true;
  }

  bool take(Rank& rank, const plan::Wait& /*step*/) {
    Meeting& meeting = meetings_.at(rank.rounds - 1);
    if (meeting.signals.size() < ranks_.size()) {
      meeting.waiters.push_back(&rank);
      return false;
    }
    double last = 0;
    for (const auto& [peer, time] : meeting.signals) {
      last = std::max(last, time + network_.latency(peer, rank.id));
    }
    return hasReached(rank, last);
  }

  bool take(Rank& rank, const plan::Post& step) {
    Notice& notice = notices_[rank.walker->valueOf(step.notice.offset)];
    const double latency = network_.latency(rank.id, ownerOf(rank, step.notice));
    notice.posts.emplace_back(rank.walker->valueOf(step.count),
                              std::max(rank.now, rank.drained) + latency);
    if (notice.waiter != nullptr) resume(*std::exchange(notice.waiter, nullptr), 0);
    return true;
  }

  bool take(Rank& rank, const plan::Await& step) {
    Notice& notice = notices_[rank.walker->valueOf(step.notice.offset)];
    for (; notice.awaited < notice.posts.size(); ++notice.awaited) {
      const auto [count, time] = notice.posts[notice.awaited];
      if (count < rank.walker->valueOf(step.count)) continue;
      return hasReached(rank, time + network_.latency(ownerOf(rank, step.notice), rank.id));
    }
    notice.waiter = &rank;
    return false;
  }

  using Appointment = std::pair<double, int>;  // When, and which rank.

  const std::span<const Call> calls_;
  const Fabric& fabric_;
  const Folding folding_;
  Network network_;
  std::vector<Rank> ranks_;
  Tally tally_;
  std::priority_queue<Appointment, std::vector<Appointment>, std::greater<>> agenda_;
  std::vector<Meeting> meetings_;                 // By round, over all calls.
  std::unordered_map<uint64_t, Notice> notices_;  // By offset in the window.
  std::map<std::tuple<plan::Region, int, uint64_t>, uint64_t> words_;
};

}  // namespace

Tally simulate(std::span<const Call> calls, const Fabric& fabric, const Costs& costs,
               Folding folding) {
  try {
    return Simulation(calls, fabric, costs, folding).run();
  } catch (const Fault& fault) {
    fail(hcommInternalError, "a Plan is broken: {}", fault.describe());
  }
}

}  // namespace hcomm::inspect
