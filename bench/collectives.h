// The operations that can be measured: each is one row, saying what it moves and how to call it.
#pragma once

#include <hcomm/hcomm.h>

#include <cstddef>
#include <span>
#include <string_view>

#include "elements.h"
#include "shapes.h"

namespace hcomm::bench {

struct Buffers {
  std::byte* input;
  std::byte* output;
};

struct Call;

// What hcomm needs for a call, besides its data.
struct Handles {
  hcommComm_t comm;
  hcommStream_t stream;
  hcommRedOp_t op;
  hcommWindow_t window;  // It starts at the call's input.
};

enum class Payload { kNone, kMoved, kReduced };

struct Collective {
  std::string_view name;
  Payload payload;
  Shape (*shape)(size_t wantedTotal, RankInfo self);
  double (*busFactor)(double nranks);  // busbw / algbw, as nccl-tests defines it.
  hcommResult_t (*callHcomm)(const Call& call, const Handles& handles);
  // The buffers of its in-place form, if that is measured, given this rank's block's offset.
  Buffers (*inPlace)(std::byte* buffer, size_t ownBlock) = nullptr;
  bool needsWindow = false;
};

std::span<const Collective> allCollectives();

// Everything about a measurement but its size.
struct Workload {
  Collective collective;
  ElementType type;
  Operator op;
  bool window = false;  // The buffers lie in a symmetric window.
  bool inPlace = false;
};

struct Call : Workload, Shape, Buffers {
  std::span<std::byte> inputBytes() const { return {input, inputCount * type.bytes}; }
  std::span<std::byte> outputBytes() const { return {output, outputCount * type.bytes}; }

  // The one buffer of a broadcast.
  std::byte* broadcastBuffer() const { return inputCount > 0 ? input : output; }

  Buffers buffersOfExchange(size_t index) const {
    return {input + index * (inputBytes().size() / kExchangesInBatch),
            output + index * (outputBytes().size() / kExchangesInBatch)};
  }
};

}  // namespace hcomm::bench
