// The instructions of a Mission that touch memory, each checked against its tokens and its Arrays.
#include <algorithm>
#include <bit>
#include <cstring>

#include "device/ccu/disassembler.h"
#include "device/ccu/machine.h"
#include "device/rms_norm.h"
#include "device/simd/quantise.h"

namespace hcomm::ccu {

[[gnu::always_inline]] inline Extent Mission::reach(const Instruction& op, Endpoint end,
                                                    uint64_t bytes, const Shift& shift, int rank) {
  if (end.isBuffer()) {
    if (bytes > kBufferBytes) [[unlikely]] {
      fault(op, fmt::format("{} bytes do not fit a buffer of {}", bytes, kBufferBytes));
    }
    const uint32_t id =
        shift.buffer == 0 ? end.id : shifted(op, {end.id, 1}, shift.buffer, Resource::kBuffer);
    return {storage_.buffers[id].data(), bytes};
  }
  const std::span range(toPointer<std::byte>(registers_[end.id] + shift.address), bytes);
  const uint64_t token = registers_[end.token];
  if (token < ranges_.size() && transport::contains(ranges_[token], range)) [[likely]] {
    return {range.data(), bytes};
  }
  return reachByToken(op, token, range, rank);
}

Extent Mission::reachByToken(const Instruction& op, uint64_t token, std::span<std::byte> range,
                             int rank) {
  const TokenRefs::TokenRef* const ref = refs_.find(rank, token);
  if (ref == nullptr && token >= ranges_.size()) {
    devComm_.errorState.requireNoKnownError();  // A rank that fails or leaves revokes its tokens.
    if (const auto gone = devComm_.errorState.departure({&rank, 1})) throw Error(*gone);
    fault(op,
          fmt::format("its token is not one that rank {} has granted, or has been released", rank));
  }
  const std::span<const std::byte> granted = ref != nullptr ? ref->range : ranges_[token];
  const uint64_t offset = toWord(range.data()) - toWord(granted.data());
  if (ref == nullptr || !transport::contains(granted, range)) {
    // An offset would give away a token that was used as an address.
    const bool near = offset + (uint64_t{1} << 47) < uint64_t{1} << 48;
    fault(op, fmt::format("a range of {} bytes at offset {} is outside its token, of {} bytes",
                          range.size(), near ? std::to_string(static_cast<int64_t>(offset)) : "?",
                          granted.size()));
  }
  if (ref->mapped != nullptr) return {ref->mapped + offset, range.size()};
  if (!devComm_.segment->agreedConfig().singleCopy) {
    fault(op, fmt::format("rank {}'s memory is in no window, and this host denies "
                          "process_vm_readv; register it before getting its token",
                          rank));
  }
  return {range.data(), range.size(), rank};
}

Movement Mission::resolve(const Instruction& op, const Shift& shift) {
  const uint64_t bytes = x(op);
  if (bytes - 1 >= kLongestTransfer) [[unlikely]] {
    fault(op, fmt::format("a transfer of {} bytes, where it must be from 1 to {}", showWord(bytes),
                          kLongestTransfer));
  }
  const auto bytesOf = [&](TransferMode wide) {
    if ((op.mode & wide) == 0) return bytes;
    return (bytes >> std::countr_zero(sizeOf(op.type))) * traitsOf(op.type).accumulatorBytes;
  };
  const auto rankOf = [&](TransferMode remote) {
    return (op.mode & remote) != 0 ? channels_[op.number]->peer() : rank_;
  };

  const int target = rankOf(kToPeer);
  Movement movement{
      .op = &op,
      .bytes = bytes,
      .to = reach(op, op.to, bytesOf(kToWide), shift, target),
      .from = (op.mode & kFromPrivate) != 0  // The operating system checks that side.
                  ? Extent{toPointer<std::byte>(registers_[op.from.id] + shift.address), bytes,
                           op.number}
                  : reach(op, op.from, bytesOf(kFromWide), shift, rankOf(kFromPeer)),
      .event = eventOf(op, shift),
      .target = target,
      .factors = op.result == kNone ? nullptr : &registers_[op.result]};

  if (op.opcode == Opcode::kReduce) {
    if (op.from.isBuffer()) {
      if (shift.buffer != 0) shifted(op, {op.from.id, op.number}, shift.buffer, Resource::kBuffer);
      movement.from.bytes += (op.number - 1) * kBufferBytes;
    }
    if ((op.mode & kToWide) == 0) checkReduction(movement);
  } else if (op.b != kNone) [[unlikely]] {
    const uint64_t name = registers_[op.b] - 1;
    if (name >= kCounters) {
      fault(op, fmt::format("{} is not the name of a cascade counter", showWord(name + 1)));
    }
    movement.counter = &Port::of(*devComm_.segment, target).counters[name].total;
  }
  return movement;
}

void Mission::checkReduction(const Movement& movement) const {
  const Instruction& op = *movement.op;
  const uint64_t all = movement.bytes | toWord(movement.to.start) | toWord(movement.from.start);
  if ((all & (sizeOf(op.type) - 1)) != 0) {
    fault(op, fmt::format("its length of {} bytes, or an address, is no multiple of {}'s size",
                          movement.bytes, nameOf(op.type)));
  }
  if (movement.to.overlaps(movement.from) && movement.to.start != movement.from.start) {
    fault(op, "its operands overlap in part");
  }
}

// Each of `ids` must stay in the Array that it began in.
uint32_t Mission::shifted(const Instruction& op, Run ids, uint32_t shift, Resource kind) const {
  const Symbols& symbols = kernel_->symbols;
  for (const Run array : kind == Resource::kEvent ? symbols.eventArrays : symbols.bufferArrays) {
    const uint32_t last = std::min(ids.first + ids.count, array.first + array.count) - 1;
    if (last >= std::max(ids.first, array.first) && !array.holds(last + shift)) {
      fault(op, fmt::format("a copy of its Loop takes {} {} of an Array of {}",
                            kResourceNames[static_cast<size_t>(kind)], last + shift - array.first,
                            array.count));
    }
  }
  return ids.first + shift;
}

void Mission::transfer(const Instruction& op, const Shift& shift) {
  const Movement movement = resolve(op, shift);
  spend(movement.bytes);
  if (strict_) [[unlikely]] {
    return defer(movement);
  }
  data_.perform(movement);
  storage_.events[movement.event] |= op.mask;
}

void Mission::load(const Instruction& op) {
  const Extent words = reach(op, op.from, op.number * kWord, {}, rank_);
  if (strict_) requireUntouched(op, words, false);
  for (size_t word = 0; word < op.number; ++word) {
    std::memcpy(&registers_[op.result + word], words.start + word * kWord, kWord);
  }
}

void Mission::store(const Instruction& op) {
  const Extent words = reach(op, op.to, op.number * kWord, {}, rank_);
  if (strict_) requireUntouched(op, words, true);
  const uint64_t* const values = op.b == kNone ? &op.immediate : &registers_[op.b];
  for (size_t word = 0; word < op.number; ++word) {
    std::memcpy(words.start + word * kWord, &values[word], kWord);
  }
}

void Mission::quantise(const Instruction& op) {
  const QuantisedRow row{static_cast<Quantisation>(op.mode), x(op) / sizeOf(op.type)};
  const Extent from = reach(op, op.from, x(op), {}, rank_);
  const Extent to = reach(op, op.to, row.bytes(), {}, rank_);
  simd::quantise(row, op.type, to.start, from.start);
  telemetry_.add(Counter::kBytesRead, from.bytes);
  telemetry_.add(Counter::kBytesWritten, to.bytes);
}

void Mission::rmsNorm(const Instruction& op) {
  const uint64_t* const rest = &registers_[op.result];
  plan::NormTable table{.weight = rest[0], .hidden = rest[1], .epsilonBits = rest[2]};
  const uint64_t rowBytes = table.hidden * sizeOf(op.type);
  const uint64_t before = y(op) % rowBytes;
  const uint64_t bytes = (before + x(op)) / rowBytes * rowBytes;
  if (bytes == 0) return;
  const std::span weight(toPointer<const std::byte>(table.weight), rowBytes);
  if (op.number >= ranges_.size() || !transport::contains(ranges_[op.number], weight)) {
    fault(op, "the weight is outside its token");
  }
  const Shift toRowStart{.address = -before};
  table.residual = toWord(reach(op, op.from, bytes, toRowStart, rank_).start);
  device::RmsNorm(table, op.type, reach(op, op.to, bytes, toRowStart, rank_).start)
      .normalise(0, bytes);
  telemetry_.add(Counter::kBytesRead, 2 * bytes);
  telemetry_.add(Counter::kBytesWritten, bytes);
}

void Mission::put(const Instruction& op) {
  std::span<const std::byte> range;
  if (x(op) != 0) range = {reach(op, op.from, x(op), {}, rank_).start, x(op)};
  data_.fence();
  devComm_.put(static_cast<int>(y(op)), range, pairFlags_);
}

std::byte* Mission::pairFlagAt(const Instruction& op, Endpoint end) {
  std::byte* const pairFlag = reach(op, end, plan::kPairFlagBytes, {}, rank_).start;
  if (devComm_.linkChecker.enforced()) devComm_.linkChecker.require(pairFlag);
  return pairFlag;
}

// Also makes the token that `op.to` names cover the peer's part of the window.
void Mission::locate(const Instruction& op) {
  const uint64_t token = registers_[op.to.token];
  if (token >= ranges_.size()) fault(op, "its token is not the mission's own");
  const auto located =
      devComm_.windows.locate(devComm_.flags.windowOffsetOf(op.number, op.immediate));
  registers_[op.to.id] = toWord(located.address);
  ranges_[token] = located.part;
}

}  // namespace hcomm::ccu
