// One of the CCU's two dies: its registers, buffers and instruction space, and who holds which.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "core/ccu_resources.h"
#include "device/ccu/isa.h"

namespace hcomm::ccu {

inline constexpr uint32_t kInstructionsPerDie = kPerDie(Resource::kInstruction);

struct Run {
  uint32_t first = 0;
  uint32_t count = 0;

  bool holds(uint32_t id) const { return id - first < count; }
};

class Die;
class Pool;

// Resources on one die, which its destructor gives back.
class Grant {
 public:
  // From the first die that has all of `needs`, or null.
  static std::unique_ptr<Grant> request(const PerResource<uint32_t>& needs);

  Grant(Die& die, const PerResource<Run>& runs) : die_(die), runs_(runs) {}
  Grant(const Grant&) = delete;
  Grant& operator=(const Grant&) = delete;
  ~Grant();

  Die& die() const { return die_; }
  const PerResource<Run>& runs() const { return runs_; }

 private:
  Die& die_;
  PerResource<Run> runs_;
};

// A holder uses its own registers, events and buffers without a lock. The rest is thread-safe.
class Die {
 public:
  struct Storage {
    alignas(kBufferBytes)
        std::array<std::array<std::byte, kBufferBytes>, kPerDie(Resource::kBuffer)> buffers;
    std::array<uint64_t, kFirstAddress + kPerDie(Resource::kAddress)> registers;
    std::array<uint16_t, kPerDie(Resource::kEvent)> events;
    alignas(
        Instruction) std::array<std::byte, kInstructionsPerDie * sizeof(Instruction)> instructions;
  };

  Die();
  ~Die();

  Storage& storage() { return *storage_; }

  std::optional<PerResource<Run>> take(const PerResource<uint32_t>& needs);
  void release(const PerResource<Run>& runs);

  // Both give a kernel's code in instruction space, or nothing if it isn't there. It stays there at
  // least until the holder asks for another; after that, the least recently used make room.
  std::span<Instruction> findKernel(const void* holder, uint64_t key);
  std::span<Instruction> loadKernel(const void* holder, uint64_t key,
                                    std::span<const Instruction> code);
  void unloadKernels(const void* holder);

 private:
  struct Resident {
    const void* holder;
    uint64_t key;
    Run code;
    bool pinned;
  };

  std::span<Instruction> codeAt(Run run);

  std::unique_ptr<Storage> storage_;
  std::mutex mutex_;
  std::vector<Pool> pools_;
  std::unique_ptr<Pool> instructions_;
  std::list<Resident> kernels_;  // The most recently used first.
};

}  // namespace hcomm::ccu
