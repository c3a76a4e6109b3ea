// Tasks: a Plan's steps with its sizes folded in and its loops unrolled, but with no address yet.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "device/simd/simd.h"
#include "plan/alu.h"
#include "plan/plan.h"

namespace hcomm::device {

// The executor has the Plan's registers, and then those that hold where the regions start.
inline constexpr plan::Register kHalfRegister = plan::kMaxRegisters;
constexpr plan::Register stageRegister(int rank) { return kHalfRegister + 1 + rank % 2; }
constexpr plan::Register peerBufferRegister(int peer, int index) {
  return kHalfRegister + 3 + 2 * peer + index;
}

// Two registers plus a constant. In an address, `base` is the region and the others the offset.
struct Operand {
  bool operator==(const Operand&) const = default;

  uint64_t constant = 0;
  plan::Register base = plan::kZero;
  plan::Register index = plan::kZero;
};

enum class TaskKind : uint8_t {
  kCopy,           // `c` bytes to `a` from `b`.
  kFixedCopy,      // The same, where no operand has an index and one thread is enough.
  kStreamCopy,     // The same, bypassing the cache unless `a` is staging that is there already.
  kPull,           // The same, from the private memory of `peer`.
  kCopyAndRefill,  // As kCopy, and then `b` gets as many bytes from the list's operand `first`.
  kReduce,   // `c` bytes. The list's operands from `first` on are the sources, then the outputs.
  kSignal,   // To the gateways in the Plan's peer list number `first`.
  kWait,     // For every peer.
  kWaitFor,  // For those in peer list number `first` to be `a` ahead.
  kPut,      // `c` bytes at `a`, to the host of rank `b`.
  kReducePartial,  // As kReduce, but `b` partials come before the sources.
  kFinish,         // The same, and the outputs get the result instead of a partial.
  kPost,           // The pair flag at `a` gets count `b`.
  kAwait,          // Waits until rank `c`'s pair flag at `a` reaches count `b`.
  kQuantise,       // A row of `c` bytes, to `a` from `b`.
  kWeightedSum,  // `c` bytes to `a`, from the terms at `b`. The list's operand `first` counts them.
  kCopyAndNorm,  // As kCopy, in a Plan that normalises.
  kReduceAndNorm,  // As kReduce, likewise.
  kLocate,         // `result` = where buffer number `a` of `peer` is mapped here.
  kLoad,           // `result` = the word at `a`.
  kStore,          // The word at `a` = `b`.
  kCompute,        // `result` = `a` `alu` `b`.
  kCheckCount,     // `peer` sends `a` bytes, which must equal `b`.
  kBranch,         // If `a` >= `b`, go to task number `first`.
};

struct Task {
  TaskKind kind;
  Alu alu{};
  plan::Register result = 0;
  uint16_t peer = 0;
  uint16_t sources = 0;
  uint16_t outputs = 0;
  uint16_t streamed = 0;
  uint32_t first = 0;
  Operand a, b, c;
};

struct TaskList {
  void clear() {
    tasks.clear();
    operands.clear();
    factors.reset();
  }
  size_t bytes() const { return tasks.size() * sizeof(Task) + operands.size() * sizeof(Operand); }

  std::vector<Task> tasks;
  std::vector<Operand> operands;
  simd::FoldKernel fold = nullptr;
  uint8_t elementShift = 0;  // log2 of the size of the Plan's type.
  DataType type{};
  ReduceOp op{};
  Quantisation quantisation{};
  std::optional<Operand> factors;  // As in plan::Reduce.
};

}  // namespace hcomm::device
