// The CCU's instruction set.
#pragma once

#include <cstdint>

#include "core/alu.h"
#include "core/bit_field.h"
#include "core/data_type.h"
#include "core/units.h"

namespace hcomm::ccu {

inline constexpr uint64_t kBufferBytes = 4 * kKiB;
inline constexpr uint64_t kLongestTransfer = 256 * kMiB;
inline constexpr int kMostBuffersReduced = 8;
inline constexpr int kArgumentsPerTask = 13;

// Names a register, an event or a buffer. Variables and Addresses share one file of registers.
using Id = uint16_t;
inline constexpr Id kNone = UINT16_MAX;
inline constexpr Id kFirstAddress = 3072;

// `x` is register `a`, or 0 without one. `y` is register `b`, or without one the immediate.
enum class Opcode : uint8_t {
  kEnd,
  kLoadArg,  // result = argument number `immediate`.
  kCompute,  // result = x `Alu` y.
  kLoad,     // result = the word at `from`.
  kStore,    // The word at `to` = y.
  kJump,     // To instruction `number`, if x `Comparison` y.
  kCall,     // To instruction `number`, until kReturn.
  kReturn,
  kEventWait,  // Awaits all of `mask` in `event`, and clears it.
  // These two move x bytes of elements, and then set `mask` in `event`. A side that is marked wide
  // holds them in their accumulator type.
  kMove,    // From `from` to `to`. Narrowing divides an Avg by `immediate`.
  kReduce,  // Folds `number` consecutive sources at `from` into the wide `to`.
  // A group reads its parallelCfg from x and its offsetCfg from y. Its `number` instructions
  // follow.
  kLoopGroup,
  kLoop,  // Reads its loopCfg from x. Its body of `number` instructions follows.
  // The magic flags of the communicator's collectives.
  kSignal,
  kAwait,
  kLocate,  // `to` = buffer `immediate` of rank `number`, as that rank's header places it.
  kExpect,  // Rank `number` sends x bytes, which must equal y.
};

enum class Comparison : uint8_t { kAlways, kEqual, kNotEqual, kLess, kGreaterOrEqual };

// The `mode` of a kMove or kReduce. When a PreMulSum source is widened or folded, it is scaled by
// the factor in the header of rank `immediate`, and the next source by the next rank's.
enum TransferMode : uint8_t {
  kToWide = 1,
  kFromWide = 2,
  kStreamed = 4,  // The stores bypass the cache.
  kRemote = 8,    // `from` is in the private memory of rank `number`.
};

// Memory, as an Address and the Variable that holds its token, or a buffer, which has no token.
struct Endpoint {
  Id id = kNone;
  Id token = kNone;

  bool isBuffer() const { return token == kNone; }
};

struct Instruction {
  Opcode opcode = Opcode::kEnd;
  uint8_t mode = 0;  // An Alu, a Comparison or TransferModes.
  DataType type = DataType::kUint8;
  ReduceOp op = ReduceOp::kSum;
  Id result = kNone, a = kNone, b = kNone;
  Id event = kNone;
  uint16_t mask = 0;
  uint16_t number = 0;
  Endpoint to, from;
  uint64_t immediate = 0;
};
static_assert(sizeof(Instruction) == 32);

// The packed words that configure a Loop or a LoopGroup.
// loopCfg
inline constexpr BitField kIterations{0, 13};
inline constexpr BitField kLoopStride{13, 32};
// parallelCfg: the group has so many loops, and adds so many copies of each from the first cloned.
inline constexpr BitField kLoops{41, 7};
inline constexpr BitField kFirstCloned{48, 7};
inline constexpr BitField kCopies{55, 7};
// offsetCfg: how far each copy's ids and addresses lie beyond those of the one before.
inline constexpr BitField kEventOffset{0, 10};
inline constexpr BitField kBufferOffset{10, 11};
inline constexpr BitField kAddressOffset{21, 32};

}  // namespace hcomm::ccu
