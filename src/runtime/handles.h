// The C API's handles. Each carries a generation, so that a stale one is an error and not a crash.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/per_process.h"
#include "core/units.h"
#include "transport/sync/wait.h"

namespace hcomm::runtime {

template <class T>
struct HandleKind {
  using Object = T;
  const char* name;  // For error messages.
  uint64_t tag;      // From 1 to 15, and different for each kind.
};

// objects.h specialises this for each C handle type.
template <class Handle>
inline constexpr std::nullptr_t kHandleKind = nullptr;

// From the top, a handle's bits are: 1 clear, 4 of tag, 5 of fork depth, 28 of generation, 26 of
// slot.
template <class Handle>
class Handles {
  static constexpr auto kKind = kHandleKind<Handle>;
  using Object = typename decltype(kKind)::Object;

  struct alignas(kCacheLine) Slot {
    // The live handle, with kBusy while it is held, or 0. It is a lock: its release publishes all
    // that the holder did to the next.
    std::atomic<uint64_t> state = 0;
    std::shared_ptr<Object> object;  // Changed only under both the mutex and kBusy.
  };

 public:
  // Locks a handle. Until it is released, no other thread can hold or remove the object. It costs
  // one locked instruction.
  class Held {
   public:
    explicit Held(Handle handle) : word_(toWord(handle)), slot_(table().slotOf(word_)) {
      uint64_t seen = word_;
      if (!slot_.state.compare_exchange_strong(seen, word_ | kBusy, std::memory_order_acquire))
          [[unlikely]] {
        waitForHolder();
      }
    }
    // Holds nothing if another thread has the handle, or if it is stale.
    Held(Handle handle, std::try_to_lock_t /*tag*/)
        : word_(toWord(handle)), slot_(table().slotOf(word_)) {
      uint64_t seen = word_;
      if (!slot_.state.compare_exchange_strong(seen, word_ | kBusy, std::memory_order_acquire)) {
        word_ = 0;
      }
    }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() {
      if (word_ != 0) slot_.state.store(word_, std::memory_order_release);
    }

    explicit operator bool() const { return word_ != 0; }
    Object& operator*() const { return *slot_.object; }
    Object* operator->() const { return slot_.object.get(); }

    // Makes the handle stale, and ends this hold.
    std::shared_ptr<Object> remove() {
      Handles& self = table();
      const std::lock_guard guard(self.mutex_);
      self.free_.push_back(std::exchange(word_, 0) % kSlots);
      slot_.state.store(0, std::memory_order_release);
      return std::move(slot_.object);
    }

   private:
    // The holder's own waits are bounded, and an abort ends them.
    [[gnu::noinline]] void waitForHolder() {
      for (transport::Waiter waiter;; waiter.pause(transport::kWaitForThread)) {
        uint64_t seen = word_;
        if (slot_.state.compare_exchange_strong(seen, word_ | kBusy, std::memory_order_acquire)) {
          return;
        }
        if (seen != (word_ | kBusy)) refuse(word_);
      }
    }

    uint64_t word_;
    Slot& slot_;
  };

  static Handle add(std::shared_ptr<Object> object) {
    Handles& self = table();
    const std::lock_guard guard(self.mutex_);
    if (self.free_.empty()) self.grow();
    const uint64_t generation = (++self.generation_ << kSlotBits) % (uint64_t{1} << kStampShift);
    const uint64_t word = stamp() | generation | self.free_.back();
    self.free_.pop_back();
    Slot& slot = self.slotOf(word);
    slot.object = std::move(object);
    slot.state.store(word, std::memory_order_release);
    return reinterpret_cast<Handle>(word);
  }

  // Never waits for a holder. The object may outlive its handle.
  static std::shared_ptr<Object> share(Handle handle) {
    Handles& self = table();
    const uint64_t word = toWord(handle);
    const Slot& slot = self.slotOf(word);
    const std::lock_guard guard(self.mutex_);
    if (!slot.object || (slot.state.load(std::memory_order_relaxed) & ~kBusy) != word) refuse(word);
    return slot.object;
  }

 private:
  static constexpr uint64_t kBusy = uint64_t{1} << 63;
  static constexpr int kSlotBits = 26;
  static constexpr int kStampShift = 54;
  static constexpr int kDepthBits = 5;
  static constexpr size_t kSlots = size_t{1} << kSlotBits;
  static constexpr size_t kFirstSlot = 64;

  static Handles& table() { return perProcess<Handles>(); }

  static uint64_t stamp() {
    return (uint64_t{kKind.tag} << kDepthBits | forkDepth % (1U << kDepthBits)) << kStampShift;
  }

  Slot& slotOf(uint64_t word) {
    const uint64_t slot = word % kSlots;
    const int width = std::bit_width(slot | 1);  // A block below the first is null anyway.
    Slot* block = blocks_[width].load(std::memory_order_acquire);
    // The sign also rules out 0, which a free slot's state would match, and a forged kBusy.
    if (block == nullptr || static_cast<int64_t>(word) <= 0) [[unlikely]] {
      refuse(word);
    }
    return block[slot - (uint64_t{1} << (width - 1))];
  }

  void grow() {
    if (nextSlot_ == kSlots) {
      fail(hcommSystemError, "a process can have only {} {}s", kSlots - kFirstSlot, kKind.name);
    }
    const size_t end = 2 * nextSlot_;
    free_.reserve(end);
    blocks_[std::bit_width(nextSlot_)].store(new Slot[nextSlot_], std::memory_order_release);
    while (nextSlot_ != end) free_.push_back(nextSlot_++);
  }

  [[noreturn, gnu::cold]] static void refuse(uint64_t word) {
    if (word == 0) fail(hcommInvalidArgument, "the {} is NULL", kKind.name);
    if (word >> (kStampShift + kDepthBits) == kKind.tag && (word ^ stamp()) >> kStampShift != 0) {
      fail(hcommInvalidUsage,
           "the {} belongs to the parent process; a forked child must make its own", kKind.name);
    }
    fail(hcommInvalidArgument, "the {0} has been destroyed, or the handle is not one", kKind.name);
  }

  // Block b has the slots whose numbers are b bits wide. Blocks are never freed. A pointer's
  // release publishes its block's constructed slots.
  std::array<std::atomic<Slot*>, kSlotBits + 1> blocks_{};
  std::mutex mutex_;
  std::vector<uint32_t> free_;
  size_t nextSlot_ = kFirstSlot;
  uint64_t generation_ = 0;
};

}  // namespace hcomm::runtime
