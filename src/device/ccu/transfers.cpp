// The instructions of a Mission that move data, each checked against its token or its grant.
#include <cstring>

#include "device/ccu/machine.h"
#include "device/simd/simd.h"

namespace hcomm::ccu {
namespace {

uint64_t widened(const Instruction& op, uint64_t bytes) {
  return bytes / sizeOf(op.type) * traitsOf(op.type).accumulatorBytes;
}

}  // namespace

uint64_t Mission::lengthOf(const Instruction& op) const {
  const uint64_t bytes = x(op);
  if (bytes == 0 || bytes > kLongestTransfer) {
    fault(op, fmt::format("a transfer of {} bytes", bytes));
  }
  return bytes;
}

std::byte* Mission::access(const Instruction& op, Endpoint end, uint64_t bytes,
                           const Shift& shift) {
  if (end.isBuffer()) {
    const uint32_t id = end.id + shift.buffer;
    if (!grant_(Resource::kBuffer).holds(id)) fault(op, "a buffer outside the kernel's grant");
    if (bytes > kBufferBytes) fault(op, fmt::format("{} bytes into one buffer", bytes));
    return storage_.buffers[id].data();
  }
  auto* start = toPointer<std::byte>(registers_[end.id] + shift.address);
  const uint64_t token = registers_[end.token];
  if (token >= ranges_.size() || !transport::contains(ranges_[token], {start, bytes})) {
    fault(op, "a range outside its token");
  }
  return start;
}

uint16_t& Mission::eventOf(const Instruction& op, const Shift& shift) {
  const uint32_t id = op.event + shift.event;
  if (!grant_(Resource::kEvent).holds(id)) fault(op, "an event outside the kernel's grant");
  return storage_.events[id];
}

void Mission::move(const Instruction& op, const Shift& shift) {
  const uint64_t bytes = lengthOf(op);
  const bool toWide = (op.mode & kToWide) != 0;
  const bool fromWide = (op.mode & kFromWide) != 0;
  const bool streamed = (op.mode & kStreamed) != 0;
  const uint64_t written = toWide ? widened(op, bytes) : bytes;
  const uint64_t read = fromWide ? widened(op, bytes) : bytes;
  std::byte* const to = access(op, op.to, written, shift);

  if ((op.mode & kRemote) != 0) {  // The kernel checks the far side.
    lane_.readPeer(op.number, to, registers_[op.from.id] + shift.address, bytes);
  } else if (const std::byte* from = access(op, op.from, read, shift); toWide == fromWide) {
    streamed ? simd::streamCopy(to, from, read) : void(std::memcpy(to, from, read));
  } else {
    simd::Fold fold{.count = bytes / sizeOf(op.type)};
    const std::byte* factor = nullptr;
    if (toWide) {
      if (op.op == ReduceOp::kPreMulSum) factor = lane_.rounds.factorOf(op.immediate);
      fold.sources = {&from, 1};
      fold.weights = &factor;
      fold.partialOut = to;
    } else {
      fold.partialIn = from;
      fold.outputs = {&to, 1};
      fold.divisor = op.immediate;
      fold.streamed = streamed ? 1 : 0;
    }
    simd::foldKernel(op.type, op.op)(fold);
  }
  streamed_ |= streamed;
  if (!op.from.isBuffer()) instruments_.add(Counter::kBytesRead, read);
  if (!op.to.isBuffer()) instruments_.add(Counter::kBytesWritten, written);
  eventOf(op, shift) |= op.mask;
}

void Mission::reduce(const Instruction& op, const Shift& shift) {
  const uint64_t bytes = lengthOf(op);
  const size_t count = op.number;
  if (count == 0 || count >= (op.from.isBuffer() ? kMostBuffersReduced : 2)) {
    fault(op, fmt::format("a reduction of {} operands", count + 1));
  }
  std::array<const std::byte*, kMostBuffersReduced> sources{};
  std::array<const std::byte*, kMostBuffersReduced> factors{};
  for (size_t index = 0; index < count; ++index) {
    sources[index] = access(op, {static_cast<Id>(op.from.id + index), op.from.token}, bytes, shift);
    if (op.op == ReduceOp::kPreMulSum) factors[index] = lane_.rounds.factorOf(op.immediate + index);
  }
  const uint64_t partialBytes = widened(op, bytes);
  std::byte* partial = access(op, op.to, partialBytes, shift);
  simd::foldKernel(op.type, op.op)({.count = bytes / sizeOf(op.type),
                                    .sources = std::span(sources).first(count),
                                    .partialIn = partial,
                                    .partialOut = partial,
                                    .weights = factors.data()});
  if (!op.from.isBuffer()) instruments_.add(Counter::kBytesRead, bytes);
  if (!op.to.isBuffer()) {
    instruments_.add(Counter::kBytesRead, partialBytes);
    instruments_.add(Counter::kBytesWritten, partialBytes);
  }
  eventOf(op, shift) |= op.mask;
}

// The token that `op.to` names comes to cover the peer's part of the window.
void Mission::locate(const Instruction& op) {
  const uint64_t token = registers_[op.to.token];
  if (token >= ranges_.size()) fault(op, "an unknown token");
  const auto located = lane_.windows.locate(lane_.rounds.placeOf(op.number, op.immediate));
  registers_[op.to.id] = toWord(located.address);
  ranges_[token] = located.part;
}

void Mission::fenceIfStreamed() {
  if (std::exchange(streamed_, false)) simd::fenceStreamedStores();
}

}  // namespace hcomm::ccu
