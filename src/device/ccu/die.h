// One of the CCU's two dies: its registers, buffers and instruction space, and who holds which.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "device/ccu/kernel.h"

namespace hcomm::ccu {

class Die;
class Pool;

// Resources on one die, which its destructor gives back.
class Grant {
 public:
  // From `die`, or without one from the first that has all of `needs` among the ids below `limits`.
  // A shortage is a Refusal that names the resource.
  Grant(const Amounts& needs, const Amounts& limits, std::optional<int> die = {});
  Grant(const Grant&) = delete;
  Grant& operator=(const Grant&) = delete;
  ~Grant();

  Die& die() const { return *die_; }
  const Runs& runs() const { return runs_; }

 private:
  Die* die_ = nullptr;
  Runs runs_{};
};

// Takes `needs` off the front of `runs`, which must be long enough.
Runs carve(Runs& runs, const Amounts& needs);

// Thread-safe. A holder uses its own registers, events, buffers and instructions without a lock.
class Die {
 public:
  struct Storage {
    using Buffer = std::array<std::byte, kBufferBytes>;
    using Code = std::array<std::byte, kPerDie(Resource::kInstruction) * sizeof(Instruction)>;

    alignas(kBufferBytes) std::array<Buffer, kPerDie(Resource::kBuffer)> buffers;
    std::array<uint64_t, kRegisters> registers;
    std::array<uint16_t, kPerDie(Resource::kEvent)> events;
    alignas(Instruction) Code instructions;
  };

  // Built-in kernels are loaded on demand, anywhere below `limit`, or else in the `home` run. That
  // run is part of the holder's grant, so no other holder can leave it without room.
  struct Holder {
    const void* identity;
    Run home;
    uint32_t limit;
  };

  static Die& number(int index);

  Die();
  ~Die();

  int index() const { return this == &number(0) ? 0 : 1; }
  Storage& storage() { return *storage_; }

  // Both count the space of evictable kernels as free. take() throws Refusal on a shortage.
  Runs take(const Amounts& needs, const Amounts& limits);
  Amounts longestRuns(const Amounts& limits);
  void release(const Runs& runs);

  // For the holder of the runs: zeroes their registers and events, and puts a kernel in one.
  void clear(const Runs& runs);
  LoadedKernel place(Microcode kernel, Run run);

  // Both return a kernel in instruction space, findKernel() null if it isn't loaded. It is pinned
  // until the holder asks for another, and then evictable, least recently used first.
  const LoadedKernel* findKernel(const Holder& holder, uint64_t key);
  const LoadedKernel* loadKernel(const Holder& holder, uint64_t key, Microcode kernel);
  void unloadKernels(const Holder& holder);

 private:
  struct Resident {
    const void* holder;
    uint64_t key;
    Run borrowed;  // Empty if it is in the holder's home run.
    bool pinned;
    LoadedKernel kernel;
  };

  // With the lock held.
  Amounts longestRunsLocked(const Amounts& limits) const;
  std::optional<Run> makeRoom(uint32_t instructions, uint32_t limit);
  Pool& poolOf(Resource kind);

  std::unique_ptr<Storage> storage_;
  std::mutex mutex_;
  std::vector<Pool> pools_;
  std::list<Resident> kernels_;  // The most recently used first.
};

}  // namespace hcomm::ccu
