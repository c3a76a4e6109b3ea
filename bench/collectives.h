// The collectives that can be measured: each is one row, saying what it moves and how to call it.
#pragma once

#include <hcomm/hcomm.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "elements.h"

namespace hcomm::bench {

struct Seat {
  int rank;
  int nranks;
};

// A run of output elements, and whose input they must equal. Everything here counts elements.
struct Segment {
  static constexpr int kReduced = -1;

  size_t outputOffset;
  size_t count;
  int source;  // A rank, or kReduced for the reduction over all of them.
  size_t inputOffset;
};

// Per-peer arguments, as the v forms take them.
struct Blocks {
  std::vector<size_t> counts;
  std::vector<size_t> offsets;
};

// One rank's part in a call. It is all that checking needs to know about a collective.
struct Shape {
  size_t count = 0;  // nccl-tests' count column: the call's count argument.
  size_t total = 0;  // nccl-tests' size column, but in elements. Every rank has the same.
  size_t inputCount = 0;
  size_t outputCount = 0;
  std::vector<Segment> expected;
  Blocks sent;
  Blocks received;
};

struct Buffers {
  std::byte* input;
  std::byte* output;
};

struct Call;

enum class Payload { kNone, kMoved, kReduced };

struct Collective {
  std::string_view name;
  Payload payload;
  Shape (*shape)(size_t wantedTotal, Seat seat);
  double (*busFactor)(double nranks);  // busbw / algbw, as nccl-tests defines it.
  hcommResult_t (*callHcomm)(const Call& call, hcommComm_t comm, hcommStream_t stream);
};

std::span<const Collective> allCollectives();

// Everything about a measurement but its size.
struct Workload {
  Collective collective;
  ElementType type;
  Operator op;
};

struct Call : Workload, Shape, Buffers {
  std::span<std::byte> inputBytes() const { return {input, inputCount * type.bytes}; }
  std::span<std::byte> outputBytes() const { return {output, outputCount * type.bytes}; }
};

}  // namespace hcomm::bench
