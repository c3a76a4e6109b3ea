// A round trip uses one tray in its attention rank's memory. That rank fills it, the expert rank
// empties it and later fills it with the answer, and the attention rank empties it again. Whoever
// fills a tray has just emptied it, so the answer is also the credit: a sender `depth` calls ahead
// has no tray to overwrite. It also writes lines that it has just read, which is the cheap way.
//
// Rows go in chunks, each announced as it is staged, so that the two copies overlap.
#include "ops/moe/afd.h"

#include <algorithm>
#include <cstddef>

#include "plan/builder.h"

namespace hcomm::ops {
namespace {

using plan::Address;
using plan::Value;

struct AfdHead {
  uint64_t tray, firstCount, tokens;
  AfdBuffers buffers;
};

// What the rest of an expert rank's outputs is filled from. It follows the head.
struct Fillings {
  static constexpr uint64_t kBytes = 4 * kKiB;
  std::array<uint8_t, kBytes> zeros, ones, minusOnes;
};

class AfdScript : public plan::Builder {
 public:
  AfdScript(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning)
      : Builder(1, DataType::kUint8, ReduceOp::kSum),
        shape_(shape),
        layout_(shape),
        rank_(rank),
        stride_(stride),
        chunk_(tuning.trayChunkBytes),
        spansHosts_(tuning.machine.hosts.several()),
        tray_(field(0, offsetof(AfdHead, tray))),
        firstCount_(field(0, offsetof(AfdHead, firstCount))) {
    plan().paired = true;
  }

  void sendTokens() {
    const Address tray = trayOf(rank_);
    const Value tokens = field(0, offsetof(AfdHead, tokens));
    const int expert = shape_.expertOf(rank_);
    store(at(tray, AfdLayout::kTokens), tokens);
    if (spansHosts_) ship(expert, at(tray, AfdLayout::kTokens), kWord);
    forIdsAndScales(tokens, [&](size_t buffer, uint64_t inTray, Value offset, Value bytes) {
      stage(expert, at(at(tray, inTray), offset), at(own(plan::input(), buffer), offset), bytes);
    });
    fillTray(expert, tray, AfdLayout::kNoticeOut, own(plan::input(), offsetof(AfdBuffers, rows)),
             mul(tokens, shape_.sendBytes));
  }

  void receiveTokens() {
    const Address sizes = own(plan::output(), offsetof(AfdBuffers, batchSizes));
    const Value arrived = forEachSlot([&](Value slot, Value peer, Address tray, Value firstRow) {
      await(peer, at(tray, AfdLayout::kNoticeOut), add(firstCount_, 1));
      const Value tokens = load(at(tray, AfdLayout::kTokens));
      // The word's low half comes first.
      copy(at(sizes, mul(slot, sizeof(int32_t))), at(tray, AfdLayout::kTokens), sizeof(int32_t));
      forIdsAndScales(tokens, [&](size_t buffer, uint64_t inTray, Value offset, Value bytes) {
        copy(at(own(plan::output(), buffer), add(mul(firstRow, shape_.gateBytes), offset)),
             at(at(tray, inTray), offset), bytes);
      });
      const Address rows = own(plan::output(), offsetof(AfdBuffers, rows));
      emptyTray(peer, tray, AfdLayout::kNoticeOut, at(rows, mul(firstRow, shape_.sendBytes)),
                mul(tokens, shape_.sendBytes));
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
    forEachSlot([&](Value /*slot*/, Value peer, Address tray, Value firstRow) {
      const Value tokens = load(at(tray, AfdLayout::kTokens));
      fillTray(peer, tray, AfdLayout::kNoticeBack, at(rows, mul(firstRow, shape_.returnBytes)),
               mul(tokens, shape_.returnBytes));
      return tokens;
    });
  }

  void receiveAnswers() {
    const Address tray = trayOf(rank_);
    emptyTray(shape_.expertOf(rank_), tray, AfdLayout::kNoticeBack,
              own(plan::output(), offsetof(AfdBuffers, rows)),
              mul(load(at(tray, AfdLayout::kTokens)), shape_.returnBytes));
  }

 private:
  Address trayOf(Value rank) { return at(plan::window(), add(mul(rank, stride_), tray_)); }

  Address own(Address region, size_t buffer) {
    return at(region, field(offsetof(AfdHead, buffers), buffer));
  }

  // `body` returns its slot's number of tokens, and this their sum.
  Value forEachSlot(std::invocable<Value, Value, Address, Value> auto body) {
    const Value rows = field(0, offsetof(AfdHead, tokens));  // It is 0 on an expert rank.
    loop(0, shape_.slotsInUse(rank_), 1, [&](Value slot) {
      const Value peer = add(mul(slot, shape_.expertRanks), shape_.rankInSlot(rank_, 0));
      update(rows, Alu::kAdd, body(slot, peer, trayOf(peer), rows));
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
    if (spansHosts_) ship(peer, to, bytes);
  }

  void fillTray(Value peer, Address tray, uint64_t notice, Address from, Value bytes) {
    forEachChunk(bytes, [&](Value offset, Value length, Value count) {
      stage(peer, at(at(tray, layout_.rows()), offset), at(from, offset), length);
      post(at(tray, notice), count);
    });
  }

  void emptyTray(Value peer, Address tray, uint64_t notice, Address to, Value bytes) {
    forEachChunk(bytes, [&](Value offset, Value length, Value count) {
      await(peer, at(tray, notice), count);
      copy(at(to, offset), at(at(tray, layout_.rows()), offset), length);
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
  const Value tray_, firstCount_;
};

}  // namespace

AfdLayout::AfdLayout(const AfdShape& shape)
    : depth_(shape.depth),
      gateBytes_(roundUp(shape.maxTokens * shape.gateBytes, kCacheLine)),
      trayBytes_(roundUp(rows() + shape.maxTokens * std::max(shape.sendBytes, shape.returnBytes),
                         2 * kCacheLine)) {}

void writeAfdTable(Table& table, const AfdLayout& layout, uint64_t trip, uint64_t tokens,
                   const AfdBuffers& buffers) {
  if (table.end() == 0) {
    Fillings fillings{};
    fillings.ones.fill(1);
    fillings.minusOnes.fill(UINT8_MAX);
    table.append(AfdHead{});
    table.append(fillings);
  }
  table.replace(0, AfdHead{layout.tray(trip), layout.firstCount(trip), tokens, buffers});
}

plan::Plan a2ePlan(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning) {
  AfdScript script(shape, rank, stride, tuning);
  shape.isExpert(rank) ? script.receiveTokens() : script.sendTokens();
  return std::move(script.plan());
}

plan::Plan e2aPlan(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning) {
  AfdScript script(shape, rank, stride, tuning);
  shape.isExpert(rank) ? script.sendAnswers() : script.receiveAnswers();
  return std::move(script.plan());
}

}  // namespace hcomm::ops
