// The two ways in which a built-in kernel records a copy or a reduction.
#pragma once

#include <memory>
#include <span>

#include "engines/ccu/recorder.h"

namespace hcomm::ccu {

enum class DataPath : uint8_t {
  kMemory,   // CCU_SCHED: from memory to memory, with a reduction's partial in scratch.
  kBuffers,  // CCU_MS: through 4 KiB buffers, so that a reduction is n reads and one write.
};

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

class Mover {
 public:
  struct Arithmetic {
    DataType type;
    ReduceOp op;
  };

  static uint32_t loopEngines(DataPath path);
  static std::unique_ptr<Mover> make(DataPath path, Recorder& recorder, Arithmetic arithmetic,
                                     Pointer scratch);
  virtual ~Mover() = default;

  // Every copy of a kernel must name the same registers.
  virtual void copy(const Operands& operands) = 0;
  virtual void reduce(const Operands& operands) = 0;
};

}  // namespace hcomm::ccu
