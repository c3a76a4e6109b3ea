// A Mission's strict mode. A transfer stays in flight until a wait needs its bits, and whatever
// would have raced with it meanwhile is a fault that names both instructions.
#include <utility>

#include "device/ccu/machine.h"

namespace hcomm::ccu {
namespace {

bool usesChannel(const Instruction& op) { return (op.mode & (kToPeer | kFromPeer)) != 0; }

// These are atomic, so several may be under way into the same memory.
bool accumulates(const Instruction& op) {
  return op.opcode == Opcode::kReduce && !op.to.isBuffer() && (op.mode & kToWide) == 0;
}

}  // namespace

void Mission::defer(const Movement& movement) {
  const Instruction& op = *movement.op;
  requireUntouched(op, movement.from, false);
  requireUntouched(op, movement.to, true);
  for (const InFlight& other : inFlight_) {
    if (other.movement.event == movement.event && (other.movement.op->mask & op.mask) != 0) {
      faultBefore(op, "it shares event bits with", other.movement);
    }
  }
  if (const uint16_t stale = storage_.events[movement.event] & op.mask; stale != 0) {
    fault(op, fmt::format("its event bits {:#x} are set already, so no wait can cover it", stale));
  }
  const auto tokenOf = [&](Endpoint end) { return end.isBuffer() ? 0 : registers_[end.token]; };
  inFlight_.push_back(
      {movement, {tokenOf(op.to), (op.mode & kFromPrivate) != 0 ? 0 : tokenOf(op.from)}});
}

void Mission::performOnce(InFlight& transfer) {
  if (std::exchange(transfer.performed, true)) return;
  for (const uint64_t token : transfer.tokens) refs_.requireOwnerOf(token);
  data_.perform(transfer.movement);
}

void Mission::complete(uint32_t event, uint16_t mask) {
  for (auto each = inFlight_.begin(); each != inFlight_.end();) {
    const Instruction& op = *each->movement.op;
    if (each->movement.event != event || (op.mask & mask & ~storage_.events[event]) == 0) {
      ++each;
      continue;
    }
    performOnce(*each);
    storage_.events[event] |= op.mask;
    if (usesChannel(op)) completedSinceNotify_[op.number] = true;
    each = inFlight_.erase(each);
  }
}

// A peer may be waiting for a counted transfer, so none may be deferred while this mission waits.
void Mission::performCounted() {
  for (InFlight& each : inFlight_) {
    if (each.movement.counter != nullptr) performOnce(each);
  }
}

// A waiting mission keeps only these tokens: the awaited peer may release another before answering.
std::vector<uint64_t> Mission::tokensInFlight() const {
  std::vector<uint64_t> tokens;
  for (const InFlight& each : inFlight_) {
    if (!each.performed) tokens.insert(tokens.end(), each.tokens.begin(), each.tokens.end());
  }
  return tokens;
}

void Mission::requireUntouched(const Instruction& op, const Extent& extent, bool writes) const {
  for (const InFlight& each : inFlight_) {
    const Movement& other = each.movement;
    if (other.to.overlaps(extent) && !(writes && accumulates(op) && accumulates(*other.op))) {
      faultBefore(op, writes ? "it overwrites the output of" : "it reads the output of", other);
    }
    if (writes && other.from.overlaps(extent)) faultBefore(op, "it overwrites the input of", other);
  }
}

void Mission::requireNothingInFlight(const Instruction& op) const {
  if (!inFlight_.empty()) faultBefore(op, "it comes before the end of", inFlight_.front().movement);
}

// A pipeline may announce one transfer while the next is in flight. But with none finished since
// the last notify, it can only be announcing one that isn't.
void Mission::requireSomethingToTell(const Instruction& notify) {
  const bool completed = completedSinceNotify_[notify.number];
  completedSinceNotify_[notify.number] = false;
  for (const InFlight& each : inFlight_) {
    const Instruction& op = *each.movement.op;
    if (!completed && usesChannel(op) && op.number == notify.number &&
        each.movement.counter == nullptr) {
      faultBefore(notify, "it tells the peer before the end of", each.movement);
    }
  }
}

void Mission::faultBefore(const Instruction& op, std::string_view act,
                          const Movement& unfinished) const {
  fault(op, fmt::format("{} {}, which no EventWait has covered", act, describe(*unfinished.op)));
}

}  // namespace hcomm::ccu
