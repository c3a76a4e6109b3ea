#include "checker/interpreter.h"

#include <fmt/core.h>

#include "checker/rules.h"

namespace hcomm::inspect {
namespace {

using plan::Region;

std::vector<Run> runsOfBytes(std::span<const std::byte> bytes) {
  std::vector<Run> runs;
  for (const std::byte byte : bytes) {
    const Content content = Content::byte(std::to_integer<uint8_t>(byte));
    if (runs.empty() || runs.back().first != content) runs.push_back({content, 0});
    ++runs.back().bytes;
  }
  return runs;
}

}  // namespace

Interpreter::Interpreter(const CallState& state, int rank, Clock clock, uint32_t wordsFrom)
    : state_(state),
      memory_(state.memory),
      cursor_(state.call[rank], state.system, rank, state.number),
      actor_{cursor_.site(), std::move(clock)},
      wordsFrom_(wordsFrom) {}

void Interpreter::advance() {
  if (awaiting_ != nullptr) run(*awaiting_);
  while (waiting_ == nullptr && awaiting_ == nullptr) {
    const plan::Step* step = cursor_.next();
    actor_.site = cursor_.site();
    if (step == nullptr) return requireReadsConfirmed();
    std::visit([this](const auto& each) { run(each); }, *step);
  }
}

bool Interpreter::release() {
  SignalTracker& signals = state_.signalTracker;
  if (waiting_ == nullptr || signals.absentFrom(actor_, *waiting_)) return false;
  signals.wait(actor_, *waiting_);
  confirmReads(*waiting_);
  waiting_ = nullptr;
  Clock& clock = actor_.clock;
  clock.signalsAtLatestWait = clock.signals;
  // Across hosts, all ranks choose the same algorithm for the same call.
  clock.heardFromAll =
      clock.heardFromAll || state_.system.hosts.several() || !signals.unheardBy(actor_);
  return true;
}

// A rank that fails withdraws its flag, but cannot withdraw what others have passed on. So whoever
// has read its input must see that very flag again, after a Signal, which orders the two.
void Interpreter::confirmReads(const plan::Wait& wait) {
  const int64_t signals = actor_.clock.signals;
  if (signals + wait.ahead <= 0) return;
  std::erase_if(unconfirmedReads_, [&](const auto& read) {
    const auto [owner, signalsBefore] = read;
    return signalsBefore < signals &&
           (wait.peers == plan::kEveryone ||
            std::ranges::count(cursor_.plan().ranksIn(wait.peers), owner) != 0);
  });
}

void Interpreter::requireReadsConfirmed() const {
  if (unconfirmedReads_.empty()) return;
  cursor_.fail(FaultKind::kOpenRound,
               fmt::format("the Plan reads rank {}'s input, but no Signal and Wait for it follow",
                           unconfirmedReads_.begin()->first));
}

void Interpreter::requireNotAwaiting() const {
  if (awaiting_ == nullptr) return;
  const Extent flag = cursor_.locate(awaiting_->pairFlag, plan::kPairFlagBytes);
  cursor_.fail(FaultKind::kDeadlock,
               fmt::format("rank {} awaits count {} from rank {}, but the flag stays at {}",
                           actor_.site.rank, cursor_.valueOf(awaiting_->count),
                           cursor_.valueOf(awaiting_->peer), state_.postTracker.countAt(flag)),
               flag);
}

void Interpreter::run(const plan::Load& step) {
  cursor_.define(step.result, loadWord(read(step.from, kWord)));
}

void Interpreter::run(const plan::Store& step) {
  const Content word = Content::word(state_.number, cursor_.valueOf(step.value));
  write(resolve(step.to, kWord), {{word, kWord}});
}

void Interpreter::run(const plan::Copy& step) {
  const uint64_t bytes = cursor_.valueOf(step.bytes);
  if (bytes == 0) return;
  if (step.from.region == Region::kTable) {
    return write(resolve(step.to, bytes), runsOfBytes(cursor_.inTable(step.from.offset, bytes)));
  }
  const Extent from = read(step.from, bytes);
  const Extent to = resolve(step.to, bytes);
  if (memory_.overlap(to, from)) {
    cursor_.fail(FaultKind::kOverlap, "a Copy overwrites its source", to);
  }
  write(to, runsOf(from));
}

void Interpreter::run(const plan::Signal& step) {
  requireWellFormed(!cursor_.plan().paired, "a paired Plan has no rounds");
  state_.signalTracker.signal(actor_, step);
  hasNamedPeers_ = false;
}

void Interpreter::run(const plan::Wait& step) {
  requireWellFormed(!cursor_.plan().paired, "a paired Plan has no rounds");
  if (actor_.clock.signals == 0) {
    cursor_.fail(FaultKind::kDeadlock, "the rank waits before it has published its header");
  }
  const bool names = step.peers != plan::kEveryone;
  requireWellFormed(names || !hasNamedPeers_,
                    "a Wait for everyone must be the first since a Signal");
  requireWellFormed(step.ahead == 0 || (names && !state_.system.hosts.several()),
                    "only named peers on one host can be awaited at another count");
  // A peer that has yet to open the call has a flag from an earlier one, which counts for nothing.
  requireWellFormed(int64_t{actor_.clock.signals} + step.ahead > 0 || actor_.clock.heardFromAll,
                    "a Wait is for no Signal, before the call is open");
  hasNamedPeers_ = names;
  waiting_ = &step;
}

void Interpreter::run(const plan::CheckCount& step) {
  const uint64_t sent = cursor_.valueOf(step.sent);
  const uint64_t expected = cursor_.valueOf(step.expected);
  if (sent == expected) return;
  cursor_.fail(FaultKind::kDisagreement,
               fmt::format("rank {} seems to send {} bytes, but {} are expected", step.peer, sent,
                           expected));
}

void Interpreter::run(const plan::Post& step) {
  const Extent flag = resolveFlag(step.pairFlag);
  if (state_.system.hosts.several()) postToRemoteHost(flag, cursor_.valueOf(step.count));
  memory_.recordAccess(actor_, AccessKind::kPost, flag);
  state_.postTracker.post(actor_, flag, cursor_.valueOf(step.count));
}

void Interpreter::run(const plan::Await& step) {
  const Extent flag = resolveFlag(step.pairFlag);
  const bool reached = state_.postTracker.await(actor_, flag, cursor_.valueOf(step.peer),
                                                cursor_.valueOf(step.count));
  awaiting_ = reached ? nullptr : &step;
  if (reached) memory_.recordAccess(actor_, AccessKind::kAwait, flag);
}

Extent Interpreter::resolve(const plan::Address& address, uint64_t bytes) {
  requireWellFormed(address.region != Region::kRemoteInput, "only a message has a remote input");
  const Extent extent = cursor_.locate(address, bytes);
  requirePeersLeftAlone(actor_, extent);
  if (address.region >= Region::kPeerInput && !cursor_.plan().peerLists.empty()) {
    requireWellFormed(address.region == Region::kPeerInput,
                      "a Plan that names peers may touch only inputs that are in their windows");
    unconfirmedReads_[extent.owner] = actor_.clock.signals;
  }

  // An engine finds a peer's buffer through that peer's payload, which is an access in itself.
  const auto& arguments = state_.call[extent.owner].launch.arguments;
  if (address.region == Region::kPeerInput) {
    requireWord(extent.owner, 0, arguments[plan::kInputWindowOffset], "its input's offset");
  } else if (address.region == Region::kPeerOutput) {
    requireWord(extent.owner, kWord, arguments[plan::kOutputWindowOffset], "its output's offset");
  } else if (address.region == Region::kPrivateInput) {
    requireWord(extent.owner, 0, arguments[plan::kInput], "its input's address");
  }
  requireReachable(state_.call, state_.system, actor_.site, extent);
  return extent;
}

// PostTracker holds the counts, so the Memory is empty at a flag unless a step has overwritten it.
Extent Interpreter::resolveFlag(const plan::Address& address) {
  const Extent flag = resolve(address, plan::kPairFlagBytes);
  requireWellFormed(flag.region == Region::kWindow && flag.begin % kWord == 0,
                    "a pair flag must be whole words of the window");
  const Run run = memory_.runAt(flag);
  if (run.first != Content() || run.bytes != flag.bytes()) {
    cursor_.fail(FaultKind::kWrongFlag, "data has been written over it", flag);
  }
  return flag;
}

Extent Interpreter::read(const plan::Address& address, uint64_t bytes) {
  const Extent from = resolve(address, bytes);
  memory_.recordAccess(actor_, AccessKind::kRead, from);
  return from;
}

std::vector<Run> Interpreter::runsOf(const Extent& extent) const {
  std::vector<Run> runs;
  for (uint64_t done = 0; done < extent.bytes(); done += runs.back().bytes) {
    runs.push_back(memory_.runAt(extent, done));
  }
  return runs;
}

void Interpreter::write(const Extent& to, const std::vector<Run>& runs) {
  requireWellFormed(unconfirmedReads_.empty() || to.region == Region::kOutput,
                    "a Plan that names peers passes on what a peer may yet withdraw");
  if (to.region == Region::kInput || to.region == Region::kOutput) {
    requireWritable(state_.call, actor_, to, memory_.rangeOf(to));
  }
  memory_.recordAccess(actor_, AccessKind::kWrite, to);
  assign(to, runs);
}

void Interpreter::assign(const Extent& to, const std::vector<Run>& runs) {
  uint64_t done = 0;
  for (const Run& run : runs) {
    memory_.assign(to, done, run);
    done += run.bytes;
  }
}

uint64_t Interpreter::loadWord(const Extent& from) {
  const Run run = memory_.runAt(from);
  if (run.bytes != kWord || run.first != Content::word(wordsFrom_, run.first.id)) {
    cursor_.fail(FaultKind::kWrongWord,
                 fmt::format("no Store of call {} has put a word there", wordsFrom_), from);
  }
  return run.first.id;
}

void Interpreter::requireWord(int owner, uint64_t offset, uint64_t expected,
                              std::string_view meaning) {
  const Extent word = read({Region::kPayload, owner, offset}, kWord);
  if (loadWord(word) == expected) return;
  cursor_.fail(FaultKind::kWrongWord, fmt::format("rank {} has not published {}", owner, meaning),
               word);
}

void Interpreter::requireWellFormed(bool holds, const char* detail) const {
  if (!holds) cursor_.fail(FaultKind::kMalformed, detail);
}

}  // namespace hcomm::inspect
