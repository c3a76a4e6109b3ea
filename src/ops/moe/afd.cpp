// A round trip uses one batch slot in its attention rank's memory. That rank fills it, the expert
// rank empties it and later fills it with the answer, and the attention rank empties it again. So
// the answer is also the credit: a sender `depth` calls ahead has no slot to overwrite. Each writer
// has just read the slot, so it writes to cache lines already in its own cache, which is faster.
//
// Rows go in chunks, each announced as it is staged, so that the two copies overlap.
#include "ops/moe/afd.h"

#include <algorithm>
#include <cstddef>

#include "plan/builder.h"

namespace hcomm::ops {
namespace {

struct AfdHead {
  uint64_t batchSlot, firstCount, tokens;
  AfdBuffers buffers;
};

// What the rest of an expert rank's outputs is filled from. It follows the head.
struct Fillings {
  static constexpr uint64_t kBytes = 4 * kKiB;
  std::array<uint8_t, kBytes> zeros, ones, minusOnes;
};

class AfdBuilder : public plan::Builder {
 public:
  AfdBuilder(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning)
      : Builder(1, DataType::kUint8, ReduceOp::kSum),
        shape_(shape),
        layout_(shape),
        rank_(rank),
        stride_(stride),
        chunk_(tuning.batchSlotChunkBytes),
        spansHosts_(tuning.machine.hosts.several()),
        batchSlot_(field(0, offsetof(AfdHead, batchSlot))),
        firstCount_(field(0, offsetof(AfdHead, firstCount))) {
    plan().paired = true;
  }

  void sendTokens() {
    const Address batch = batchSlotOf(rank_);
    const Value tokens = field(0, offsetof(AfdHead, tokens));
    const int expert = shape_.expertOf(rank_);
    store(at(batch, AfdLayout::kTokens), tokens);
    if (spansHosts_) put(expert, at(batch, AfdLayout::kTokens), kWord);
    forIdsAndScales(tokens, [&](size_t buffer, uint64_t inBatch, Value offset, Value bytes) {
      stage(expert, at(at(batch, inBatch), offset), at(own(plan::input(), buffer), offset), bytes);
    });
    fillBatchSlot(expert, batch, AfdLayout::kPairFlagOut,
                  own(plan::input(), offsetof(AfdBuffers, rows)), mul(tokens, shape_.sendBytes));
  }

  void receiveTokens() {
    const Address sizes = own(plan::output(), offsetof(AfdBuffers, batchSizes));
    const Value arrived = forEachSlot([&](Value slot, Value peer, Address batch, Value firstRow) {
      await(peer, at(batch, AfdLayout::kPairFlagOut), add(firstCount_, 1));
      const Value tokens = load(at(batch, AfdLayout::kTokens));
      // The word's low half comes first.
      copy(at(sizes, mul(slot, sizeof(int32_t))), at(batch, AfdLayout::kTokens), sizeof(int32_t));
      forIdsAndScales(tokens, [&](size_t buffer, uint64_t inBatch, Value offset, Value bytes) {
        copy(at(own(plan::output(), buffer), add(mul(firstRow, shape_.gateBytes), offset)),
             at(at(batch, inBatch), offset), bytes);
      });
      const Address rows = own(plan::output(), offsetof(AfdBuffers, rows));
      emptyBatchSlot(peer, batch, AfdLayout::kPairFlagOut,
                     at(rows, mul(firstRow, shape_.sendBytes)), mul(tokens, shape_.sendBytes));
      return tokens;
    });

    const uint64_t room = shape_.slots() * shape_.maxTokens;
    const Value gateArrived = mul(arrived, shape_.gateBytes);
    fill(offsetof(AfdBuffers, batchSizes), shape_.slotsInUse(rank_) * sizeof(int32_t),
         shape_.slots() * sizeof(int32_t), offsetof(Fillings, zeros));
    fill(offsetof(AfdBuffers, activeMask), 0, arrived, offsetof(Fillings, ones));
    fill(offsetof(AfdBuffers, activeMask), arrived, room, offsetof(Fillings, zeros));
    fill(offsetof(AfdBuffers, ids), gateArrived, room * shape_.gateBytes,
         offsetof(Fillings, minusOnes));
    fill(offsetof(AfdBuffers, scales), gateArrived, room * shape_.gateBytes,
         offsetof(Fillings, zeros));
  }

  void sendAnswers() {
    const Address rows = own(plan::input(), offsetof(AfdBuffers, rows));
    forEachSlot([&](Value /*slot*/, Value peer, Address batch, Value firstRow) {
      const Value tokens = load(at(batch, AfdLayout::kTokens));
      fillBatchSlot(peer, batch, AfdLayout::kPairFlagBack,
                    at(rows, mul(firstRow, shape_.returnBytes)), mul(tokens, shape_.returnBytes));
      return tokens;
    });
  }

  void receiveAnswers() {
    const Address batch = batchSlotOf(rank_);
    emptyBatchSlot(shape_.expertOf(rank_), batch, AfdLayout::kPairFlagBack,
                   own(plan::output(), offsetof(AfdBuffers, rows)),
                   mul(load(at(batch, AfdLayout::kTokens)), shape_.returnBytes));
  }

 private:
  Address batchSlotOf(Value rank) {
    return at(plan::window(), add(mul(rank, stride_), batchSlot_));
  }

  Address own(Address region, size_t buffer) {
    return at(region, field(offsetof(AfdHead, buffers), buffer));
  }

  // `body` returns its slot's number of tokens, and this their sum.
  Value forEachSlot(std::invocable<Value, Value, Address, Value> auto body) {
    const Value rows = field(0, offsetof(AfdHead, tokens));  // It is 0 on an expert rank.
    loop(0, shape_.slotsInUse(rank_), 1, [&](Value slot) {
      const Value peer = add(mul(slot, shape_.expertRanks), shape_.rankInSlot(rank_, 0));
      update(rows, Alu::kAdd, body(slot, peer, batchSlotOf(peer), rows));
    });
    return rows;
  }

  void forIdsAndScales(Value tokens, std::invocable<size_t, uint64_t, Value, Value> auto body) {
    if (shape_.gateBytes == 0) return;
    scope([&] {
      const Value bytes = mul(tokens, shape_.gateBytes);
      loop(0, bytes, chunk_, [&](Value offset) {
        const Value length = clip(bytes, offset, chunk_);
        body(offsetof(AfdBuffers, ids), AfdLayout::kIds, offset, length);
        body(offsetof(AfdBuffers, scales), layout_.scales(), offset, length);
      });
    });
  }

  // An empty batch still has a chunk, to be announced.
  void forEachChunk(Value bytes, std::invocable<Value, Value, Value> auto body) {
    loop(0, compute(Alu::kMax, bytes, 1), chunk_, [&](Value offset) {
      body(offset, clip(bytes, offset, chunk_), add(add(firstCount_, offset), 1));
    });
  }

  void stage(Value peer, Address to, Address from, Value bytes) {
    copy(to, from, bytes);
    if (spansHosts_) put(peer, to, bytes);
  }

  void fillBatchSlot(Value peer, Address batch, uint64_t pairFlag, Address from, Value bytes) {
    forEachChunk(bytes, [&](Value offset, Value length, Value count) {
      stage(peer, at(at(batch, layout_.rows()), offset), at(from, offset), length);
      post(at(batch, pairFlag), count);
    });
  }

  void emptyBatchSlot(Value peer, Address batch, uint64_t pairFlag, Address to, Value bytes) {
    forEachChunk(bytes, [&](Value offset, Value length, Value count) {
      await(peer, at(batch, pairFlag), count);
      copy(at(to, offset), at(at(batch, layout_.rows()), offset), length);
    });
  }

  void fill(size_t buffer, Value from, Value to, size_t filling) {
    loop(from, to, Fillings::kBytes, [&](Value offset) {
      copy(at(own(plan::output(), buffer), offset),
           at(plan::callTable(), sizeof(AfdHead) + filling), clip(to, offset, Fillings::kBytes));
    });
  }

  const AfdShape shape_;
  const AfdLayout layout_;
  const int rank_;
  const uint64_t stride_, chunk_;
  const bool spansHosts_;
  const Value batchSlot_, firstCount_;
};

}  // namespace

AfdLayout::AfdLayout(const AfdShape& shape)
    : depth_(shape.depth),
      gateBytes_(roundUp(shape.maxTokens * shape.gateBytes, kCacheLine)),
      batchSlotBytes_(
          roundUp(rows() + shape.maxTokens * std::max(shape.sendBytes, shape.returnBytes),
                  2 * kCacheLine)) {}

void writeAfdTable(Table& table, const AfdLayout& layout, uint64_t batch, uint64_t tokens,
                   const AfdBuffers& buffers) {
  if (table.end() == 0) {
    Fillings fillings{};
    fillings.ones.fill(1);
    fillings.minusOnes.fill(UINT8_MAX);
    table.append(AfdHead{});
    table.append(fillings);
  }
  table.replace(0, AfdHead{layout.batchSlot(batch), layout.firstCount(batch), tokens, buffers});
}

plan::Plan a2ePlan(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning) {
  AfdBuilder builder(shape, rank, stride, tuning);
  shape.isExpert(rank) ? builder.receiveTokens() : builder.sendTokens();
  return std::move(builder.plan());
}

plan::Plan e2aPlan(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning) {
  AfdBuilder builder(shape, rank, stride, tuning);
  shape.isExpert(rank) ? builder.sendAnswers() : builder.receiveAnswers();
  return std::move(builder.plan());
}

}  // namespace hcomm::ops
