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

Interpreter::Interpreter(const Scene& scene, int rank, Clock clock, uint32_t wordsFrom)
    : scene_(scene),
      memory_(scene.memory),
      walker_(scene.call[rank], scene.fabric, rank, scene.number),
      actor_{walker_.site(), std::move(clock)},
      wordsFrom_(wordsFrom) {}

void Interpreter::advance() {
  if (awaiting_ != nullptr) run(*awaiting_);
  while (!waiting_ && awaiting_ == nullptr) {
    const plan::Step* step = walker_.next();
    actor_.site = walker_.site();
    if (step == nullptr) return;
    std::visit([this](const auto& each) { run(each); }, *step);
  }
}

bool Interpreter::release(Round reached) {
  if (!waiting_) return false;
  const bool arrived = scene_.fabric.hosts.several() ? scene_.signals.hear(actor_)
                                                     : actor_.clock.signalled <= reached;
  if (!arrived) return false;
  actor_.clock.heard = actor_.clock.signalled;
  waiting_ = false;
  return true;
}

void Interpreter::requireNotAwaiting() const {
  if (awaiting_ == nullptr) return;
  const Extent notice = walker_.locate(awaiting_->notice, plan::kNoticeBytes);
  walker_.fail(FaultKind::kDeadlock,
               fmt::format("rank {} awaits count {} from rank {}, but the notice stays at {}",
                           actor_.site.rank, walker_.valueOf(awaiting_->count),
                           walker_.valueOf(awaiting_->peer), scene_.notices.countAt(notice)),
               notice);
}

void Interpreter::run(const plan::Load& step) {
  walker_.define(step.result, loadWord(read(step.from, kWord)));
}

void Interpreter::run(const plan::Store& step) {
  const Content word = Content::word(scene_.number, walker_.valueOf(step.value));
  write(resolve(step.to, kWord), {{word, kWord}});
}

void Interpreter::run(const plan::Copy& step) {
  const uint64_t bytes = walker_.valueOf(step.bytes);
  if (bytes == 0) return;
  if (step.from.region == Region::kTable) {
    return write(resolve(step.to, bytes), runsOfBytes(walker_.inTable(step.from.offset, bytes)));
  }
  const Extent from = read(step.from, bytes);
  const Extent to = resolve(step.to, bytes);
  if (memory_.overlap(to, from)) {
    walker_.fail(FaultKind::kOverlap, "a Copy overwrites its source", to);
  }
  write(to, runsOf(from));
}

void Interpreter::run(const plan::Signal& /*step*/) {
  requireWellFormed(!walker_.plan().paired, "a paired Plan has no rounds");
  ++actor_.clock.signalled.number;
  if (scene_.fabric.hosts.several()) scene_.signals.signal(actor_);
}

void Interpreter::run(const plan::Wait& /*step*/) {
  requireWellFormed(!walker_.plan().paired, "a paired Plan has no rounds");
  if (actor_.clock.signalled.number == 0) {
    walker_.fail(FaultKind::kDeadlock, "the rank waits before it has published its header");
  }
  waiting_ = true;
}

void Interpreter::run(const plan::Expect& step) {
  const uint64_t sent = walker_.valueOf(step.sent);
  const uint64_t expected = walker_.valueOf(step.expected);
  if (sent == expected) return;
  walker_.fail(FaultKind::kDisagreement,
               fmt::format("rank {} seems to send {} bytes, but {} are expected", step.peer, sent,
                           expected));
}

void Interpreter::run(const plan::Post& step) {
  const Extent notice = resolveNotice(step.notice);
  if (scene_.fabric.hosts.several()) postAbroad(notice, walker_.valueOf(step.count));
  memory_.note(actor_, Use::kPost, notice);
  scene_.notices.post(actor_, notice, walker_.valueOf(step.count));
}

void Interpreter::run(const plan::Await& step) {
  const Extent notice = resolveNotice(step.notice);
  const bool reached =
      scene_.notices.await(actor_, notice, walker_.valueOf(step.peer), walker_.valueOf(step.count));
  awaiting_ = reached ? nullptr : &step;
  if (reached) memory_.note(actor_, Use::kAwait, notice);
}

Extent Interpreter::resolve(const plan::Address& address, uint64_t bytes) {
  requireWellFormed(address.region != Region::kRemoteInput, "only a message has a remote input");
  const Extent extent = walker_.locate(address, bytes);
  requirePeersLeftAlone(actor_, extent);

  // An engine finds a peer's buffer through that peer's payload, which is an access in itself.
  const auto& arguments = scene_.call[extent.owner].launch.arguments;
  if (address.region == Region::kPeerInput) {
    requireWord(extent.owner, 0, arguments[plan::kInputPlace], "its input's place");
  } else if (address.region == Region::kPeerOutput) {
    requireWord(extent.owner, kWord, arguments[plan::kOutputPlace], "its output's place");
  } else if (address.region == Region::kPrivateInput) {
    requireWord(extent.owner, 0, arguments[plan::kInput], "its input's address");
  }
  requireReachable(scene_.call, scene_.fabric, actor_.site, extent);
  return extent;
}

// Notices keeps the counts, so the Memory has nothing there unless some other step has written it.
Extent Interpreter::resolveNotice(const plan::Address& address) {
  const Extent notice = resolve(address, plan::kNoticeBytes);
  requireWellFormed(notice.region == Region::kWindow && notice.begin % kWord == 0,
                    "a notice must be whole words of the window");
  const Run run = memory_.runAt(notice);
  if (run.first != Content() || run.bytes != notice.bytes()) {
    walker_.fail(FaultKind::kWrongNotice, "data has been written over it", notice);
  }
  return notice;
}

Extent Interpreter::read(const plan::Address& address, uint64_t bytes) {
  const Extent from = resolve(address, bytes);
  memory_.note(actor_, Use::kRead, from);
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
  if (to.region == Region::kInput || to.region == Region::kOutput) {
    requireWritable(scene_.call, actor_, to, memory_.rangeOf(to));
  }
  memory_.note(actor_, Use::kWrite, to);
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
    walker_.fail(FaultKind::kWrongWord,
                 fmt::format("no Store of call {} has put a word there", wordsFrom_), from);
  }
  return run.first.id;
}

void Interpreter::requireWord(int owner, uint64_t offset, uint64_t expected,
                              std::string_view meaning) {
  const Extent word = read({Region::kPayload, owner, offset}, kWord);
  if (loadWord(word) == expected) return;
  walker_.fail(FaultKind::kWrongWord, fmt::format("rank {} has not published {}", owner, meaning),
               word);
}

void Interpreter::requireWellFormed(bool holds, const char* detail) const {
  if (!holds) walker_.fail(FaultKind::kMalformed, detail);
}

}  // namespace hcomm::inspect
