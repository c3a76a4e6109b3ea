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

#include "device/ccu/isa.h"

namespace hcomm::ccu {

enum class Resource : uint8_t { kVariable, kAddress, kEvent, kBuffer, kLoopEngine, kMission };

struct ResourceTraits {
  uint32_t perDie;
  uint32_t grantedIn;
};
inline constexpr std::array kResources = std::to_array<ResourceTraits>(
    {{3072, 16}, {3072, 16}, {1024, 16}, {1536, 128}, {200, 16}, {16, 2}});
inline constexpr uint32_t kInstructionsPerDie = 32768;

template <class T>
struct PerResource : std::array<T, kResources.size()> {
  T& operator()(Resource resource) { return (*this)[static_cast<size_t>(resource)]; }
  const T& operator()(Resource resource) const { return (*this)[static_cast<size_t>(resource)]; }
};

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
    alignas(
        kBufferBytes) std::array<std::array<std::byte, kBufferBytes>, kResources[3].perDie> buffers;
    std::array<uint64_t, kFirstAddress + kResources[1].perDie> registers;
    std::array<uint16_t, kResources[2].perDie> events;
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
