// The two ways in which a built-in kernel records a copy or a reduction.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engines/ccu/recorder.h"

namespace hcomm::ccu {

enum class DataPath : uint8_t {
  kMemory,   // CCU_SCHED: from memory to memory, with a reduction's partial in scratch.
  kBuffers,  // CCU_MS: through 4 KiB buffers, so that a reduction is n reads and one write.
};

// The scratch is followed by as many zeros.
inline constexpr uint64_t kScratchBytes = 16 * kKiB;

struct Pointer {
  Address address;
  Variable token;

  Place place() const { return Place::memory(address, token); }
};

// The operands of a kernel's transfers. The caller sets them, and a transfer may change them.
struct Operands {
  Variable bytes;  // May be 0.
  std::span<const Pointer> sources, outputs;
  uint32_t streamed = 0;  // How many outputs, from the first, bypass the cache.
};

// What a plan::ReducePartial has besides its Operands.
struct Partials {
  std::span<const Pointer> inputs;
  std::optional<int> finishesFor;  // So many ranks. Without it, the one output is a partial too.
};

// Rows that a kernel finds only as it runs. There is always a first.
struct Rows {
  Recorder::Body rewind;
  Recorder::Body next;  // Points `row` at the next one's current tile, and loads the first factor.
  Pointer row;
  Variable left;
};

class Mover {
 public:
  struct Arithmetic {
    DataType type;
    ReduceOp op;
    Variable factors;  // For PreMulSum: consecutive, one for each source.
  };

  static uint32_t loopEngines(DataPath path);
  static std::unique_ptr<Mover> make(DataPath path, Recorder& recorder, Arithmetic arithmetic,
                                     Pointer scratch);
  virtual ~Mover() = default;

  // Every copy of a kernel must name the same registers.
  virtual void copy(const Operands& operands) = 0;
  virtual void reduce(const Operands& operands) = 0;
  virtual void reducePartial(const Operands& operands, const Partials& partials) = 0;
  // Folds `rows` instead of the sources, which only keep pace with the tiles.
  virtual void weightedSum(const Operands& operands, const Rows& rows) = 0;
};

}  // namespace hcomm::ccu
