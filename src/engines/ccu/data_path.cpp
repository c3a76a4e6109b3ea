#include "engines/ccu/data_path.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

namespace hcomm::ccu {
namespace {

// What both paths do: cut a transfer into tiles, and end a fold by narrowing it into each output.
class TiledMover : public Mover {
 public:
  TiledMover(Recorder& recorder, Arithmetic arithmetic, uint32_t events)
      : ccu_(recorder),
        arithmetic_(arithmetic),
        done_(recorder.events(events)),
        length_(recorder.variable()),
        wideLength_(recorder.variable()) {}

  void weightedSum(const Operands& operands, const Rows& rows) final {
    tileByTile(operands, tileFor(partialBytes()), [&] {
      rows.rewind();
      rows.next();
      copyAndWait(terms(partial(), rows.row.place(), 0));
      ccu_.repeatWhile({rows.left, Comparison::kNotEqual, 0}, [&] {
        rows.next();
        foldIn(terms(partial(), rows.row.place(), 0));
      });
      storeResult(operands, partial(), 1);
    });
  }

  // Partials move faster through memory than elements do, which a LoopGroup has no stride for.
  void reducePartial(const Operands& operands, const Partials& partials) final {
    const Operands narrow{operands.bytes, operands.sources,
                          partials.finishesFor ? operands.outputs : std::span<const Pointer>()};
    const auto advanceWide = [&](const Pointer& each) {
      ccu_.compute(each.address, each.address, Alu::kAdd, wideLength_);
    };
    tileByTile(narrow, tileFor(partialBytes()), [&] {
      ccu_.compute(wideLength_, length_, Alu::kMul, wideningOf(arithmetic_.type));
      if (!partials.inputs.empty())
        copyAndWait(elements(partial(), partials.inputs[0].place().widened()));
      if (partials.inputs.size() == 2) {
        foldIn({partial(), partials.inputs[1].place(), wideLength_, done_, 1,
                accumulatorOf(arithmetic_.type), mergerOf(arithmetic_.op)});
      }
      for (size_t source = 0; source < operands.sources.size(); ++source) {
        const Transfer term = terms(partial(), operands.sources[source].place(), source);
        source == 0 && partials.inputs.empty() ? copyAndWait(term) : foldIn(term);
      }
      std::ranges::for_each(partials.inputs, advanceWide);
      if (partials.finishesFor) return storeResult(operands, partial(), *partials.finishesFor);
      copyAndWait(elements(operands.outputs[0].place().widened(), partial()));
      advanceWide(operands.outputs[0]);
    });
  }

 protected:
  // Where a tile's fold builds up, and the room there.
  virtual Place partial() const = 0;
  virtual uint64_t partialBytes() const = 0;
  // Folds one source, which is in memory, into the partial.
  virtual void foldIn(Transfer transfer) = 0;

  // How many bytes of elements fill `room` once they are widened.
  uint64_t tileFor(uint64_t room) const {
    return room / traitsOf(arithmetic_.type).accumulatorBytes * sizeOf(arithmetic_.type);
  }

  // Runs `tile` on `length_` bytes at a time until nothing is left.
  void tileByTile(const Operands& operands, uint64_t most, const Recorder::Body& tile) {
    ccu_.repeatWhile({operands.bytes, Comparison::kNotEqual, 0}, [&] {
      ccu_.compute(length_, operands.bytes, Alu::kMin, most);
      tile();
      advance(operands, length_);
    });
  }

  void advance(const Operands& operands, Variable bytes) {
    for (const auto& pointers : {operands.sources, operands.outputs}) {
      for (const Pointer& each : pointers) {
        ccu_.compute(each.address, each.address, Alu::kAdd, bytes);
      }
    }
    ccu_.compute(operands.bytes, operands.bytes, Alu::kSub, bytes);
  }

  Transfer elements(Place to, Place from, uint16_t mask = 1) const {
    return {to, from, length_, done_, mask, arithmetic_.type, arithmetic_.op};
  }

  // For widening or folding the sources from number `first` on.
  Transfer terms(Place to, Place from, size_t first) const {
    Transfer transfer = elements(to, from);
    if (arithmetic_.op == ReduceOp::kPreMulSum) transfer.factor.id = arithmetic_.factors.id + first;
    return transfer;
  }

  void reduceAndWait(const Transfer& transfer, size_t sources) {
    ccu_.reduce(transfer, sources);
    ccu_.eventWait(transfer.event, transfer.mask);
  }

  void storeResult(const Operands& operands, Place result, size_t divisor) {
    for (size_t output = 0; output < operands.outputs.size(); ++output) {
      Transfer narrow = elements(operands.outputs[output].place(), result);
      narrow.parameter = divisor;
      narrow.streamed = output < operands.streamed;
      copyAndWait(narrow);
    }
  }

  void copyAndWait(const Transfer& transfer) {
    ccu_.copy(transfer);
    ccu_.eventWait(transfer.event, transfer.mask);
  }

  Recorder& ccu_;
  const Arithmetic arithmetic_;
  const Event done_;
  const Variable length_, wideLength_;
};

// An output may be one of the later sources, and may be too narrow for a partial, so the fold
// builds up in scratch: each source after the first costs two reads and a write.
class MemoryMover final : public TiledMover {
 public:
  MemoryMover(Recorder& recorder, Arithmetic arithmetic, Pointer scratch)
      : TiledMover(recorder, arithmetic, 1), partial_(scratch.place().widened()) {}

  void copy(const Operands& operands) override {
    ccu_.when({operands.bytes, Comparison::kNotEqual, 0}, [&] {
      copyAndWait({.to = operands.outputs[0].place(),
                   .from = operands.sources[0].place(),
                   .bytes = operands.bytes,
                   .event = done_,
                   .streamed = operands.streamed != 0});
    });
  }

  void reduce(const Operands& operands) override {
    tileByTile(operands, tileFor(kScratchBytes), [&] {
      copyAndWait(terms(partial_, operands.sources[0].place(), 0));
      for (size_t source = 1; source < operands.sources.size(); ++source) {
        foldIn(terms(partial_, operands.sources[source].place(), source));
      }
      storeResult(operands, partial_, operands.sources.size());
    });
  }

 private:
  Place partial() const override { return partial_; }
  uint64_t partialBytes() const override { return kScratchBytes; }
  void foldIn(Transfer transfer) override { reduceAndWait(transfer, 1); }

  const Place partial_;
};

// A LoopGroup of kInstances covers all it can in whole tiles, each instance with its own share of
// the memory, its own buffers and its own event. Plain code then does the tail.
class BufferMover final : public TiledMover {
 public:
  static constexpr uint32_t kInstances = 2;

  BufferMover(Recorder& recorder, Arithmetic arithmetic)
      : TiledMover(recorder, arithmetic, kInstances),
        buffers_(recorder.buffers(kInstances * kMostBuffersReduced)),
        share_(recorder.variable()),
        loopConfig_(recorder.variable()),
        parallelConfig_(recorder.variable()),
        offsetConfig_(recorder.variable()) {}

  void copy(const Operands& operands) override {
    std::optional<Recorder::Func>& func = copies_[operands.streamed];
    const auto tile = [&] {
      const Place buffer = Place::buffer(buffers_);
      copyAndWait({buffer, operands.sources[0].place(), length_, done_});
      copyAndWait({.to = operands.outputs[0].place(),
                   .from = buffer,
                   .bytes = length_,
                   .event = done_,
                   .streamed = operands.streamed != 0});
    };
    if (!func) func = ccu_.func([&] { inTiles(operands, kBufferBytes, tile); });
    ccu_.call(*func);
  }

  void reduce(const Operands& operands) override {
    const size_t count = operands.sources.size();
    count > 1 && count <= kMostBuffersReduced ? reduceAtOnce(operands) : reduceInGroups(operands);
  }

 private:
  Place partial() const override { return Place::buffer(buffers_).widened(); }
  uint64_t partialBytes() const override { return kBufferBytes; }

  void foldIn(Transfer transfer) override {
    const Place buffer = Place::buffer(buffers_ + 1);
    copyAndWait({buffer, std::exchange(transfer.from, buffer), transfer.bytes, done_});
    reduceAndWait(transfer, 1);
  }

  void reduceAtOnce(const Operands& operands) {
    inTiles(operands, kBufferBytes, [&] {
      const Place result = Place::buffer(buffers_);
      fetch(buffers_, operands.sources);
      reduceAndWait(terms(result, Place::buffer(buffers_ + 1), 0), operands.sources.size() - 1);
      storeResult(operands, result, operands.sources.size());
    });
  }

  // The first buffer carries the partial from each group of sources to the next.
  void reduceInGroups(const Operands& operands) {
    inTiles(operands, tileFor(kBufferBytes), [&] {
      copyAndWait(terms(partial(), operands.sources[0].place(), 0));
      for (size_t first = 1; first < operands.sources.size(); first += kMostBuffersReduced - 1) {
        const size_t count =
            std::min<size_t>(kMostBuffersReduced - 1, operands.sources.size() - first);
        fetch(buffers_ + 1, operands.sources.subspan(first, count));
        reduceAndWait(terms(partial(), Place::buffer(buffers_ + 1), first), count);
      }
      storeResult(operands, partial(), operands.sources.size());
    });
  }

  void fetch(Id firstBuffer, std::span<const Pointer> sources) {
    for (size_t index = 0; index < sources.size(); ++index) {
      ccu_.copy(elements(Place::buffer(firstBuffer + index), sources[index].place(), 1 << index));
    }
    ccu_.eventWait(done_, (1 << sources.size()) - 1);
  }

  void inTiles(const Operands& operands, uint64_t tileBytes, const Recorder::Body& tile) {
    const uint64_t acrossGroup = kInstances * tileBytes;
    ccu_.repeatWhile({operands.bytes, Comparison::kGreaterOrEqual, acrossGroup}, [&] {
      ccu_.compute(loopConfig_, operands.bytes, Alu::kShiftRight, std::countr_zero(acrossGroup));
      ccu_.compute(loopConfig_, loopConfig_, Alu::kMin, kIterations.most());
      ccu_.compute(share_, loopConfig_, Alu::kMul, tileBytes);
      ccu_.compute(loopConfig_, loopConfig_, Alu::kOr, kLoopStride.pack(tileBytes));
      ccu_.compute(offsetConfig_, share_, Alu::kShiftLeft, kAddressOffset.shift);
      ccu_.compute(offsetConfig_, offsetConfig_, Alu::kOr,
                   kBufferOffset.pack(kMostBuffersReduced) | kEventOffset.pack(1));
      ccu_.assign(parallelConfig_,
                  kLoops.pack(1) | kFirstCloned.pack(0) | kCopies.pack(kInstances - 1));
      ccu_.assign(length_, tileBytes);
      ccu_.loopGroup(parallelConfig_, offsetConfig_, kInstances,
                     std::array{ccu_.loop(loopConfig_, tile)});
      ccu_.compute(share_, share_, Alu::kMul, kInstances);
      advance(operands, share_);
    });
    tileByTile(operands, tileBytes, tile);
  }

  const Id buffers_;
  const Variable share_, loopConfig_, parallelConfig_, offsetConfig_;
  std::array<std::optional<Recorder::Func>, 2> copies_;  // Plain, and streamed.
};

}  // namespace

uint32_t Mover::loopEngines(DataPath path) {
  return path == DataPath::kBuffers ? BufferMover::kInstances : 0;
}

std::unique_ptr<Mover> Mover::make(DataPath path, Recorder& recorder, Arithmetic arithmetic,
                                   Pointer scratch) {
  if (path == DataPath::kBuffers) return std::make_unique<BufferMover>(recorder, arithmetic);
  return std::make_unique<MemoryMover>(recorder, arithmetic, scratch);
}

}  // namespace hcomm::ccu
