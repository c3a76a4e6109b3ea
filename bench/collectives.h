// The table of operations that can be measured. A row says what one moves and how to call it.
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

// The arguments that an hcomm call needs besides its data.
struct Handles {
  hcommComm_t comm;
  hcommStream_t stream;
  hcommRedOp_t op;
  hcommWindow_t window;  // The window starts at the call's input.
};

enum class Payload { kNone, kMoved, kReduced };

struct Collective {
  std::string_view name;
  Payload payload;
  Shape (*shape)(size_t wantedTotal, Role self);
  double (*busFactor)(double nranks);  // busbw / algbw, as nccl-tests defines it.
  hcommResult_t (*callHcomm)(const Call& call, const Handles& handles);
  // Returns the buffers of the in-place form, given the byte offset of this rank's block. It is
  // null if that form is not measured.
  Buffers (*inPlace)(std::byte* buffer, size_t ownBlock) = nullptr;
  bool rooted = false;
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

  // A broadcast has one buffer: the input at the root, and the output elsewhere.
  std::byte* broadcastBuffer() const { return inputCount > 0 ? input : output; }

  Buffers buffersOfExchange(size_t index) const {
    return {input + index * (inputBytes().size() / kExchangesInBatch),
            output + index * (outputBytes().size() / kExchangesInBatch)};
  }

  int root = 0;
};

}  // namespace hcomm::bench
