// The device's store of expanded task lists, within a budget, least recently used out first.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "device/task.h"
#include "plan/plan.h"

namespace hcomm::engines {

class TaskCache {
 public:
  static constexpr size_t kDeviceBudget = 10 * kMiB;
  static TaskCache& ofDevice();

  // The Plan, which belongs to one communicator, and the sizes. Never an address.
  struct Key {
    Key() = default;
    explicit Key(const plan::Launch& launch)
        : plan(launch.plan->id),
          bytes(launch.arguments[plan::kBytes]),
          stride(launch.arguments[plan::kStride]),
          total(launch.arguments[plan::kTotal]) {}
    bool operator==(const Key&) const = default;
    uint64_t hash() const { return fibonacciHash(total + (plan << 24) + (bytes << 40)); }

    uint64_t plan = 0, bytes = 0, stride = 0, total = 0;
  };

  // A holder may go on using an entry without the cache's lock, if it calls reuse() each time.
  struct Entry {
    // Returns false if the entry has been evicted. The flags are only hints, and so are relaxed:
    // the list itself never changes, and lives as long as it is held.
    bool reuse() {
      reused.store(true, std::memory_order_relaxed);
      return !evicted.load(std::memory_order_relaxed);
    }

    Key key;
    const void* owner = nullptr;
    device::TaskList list;
    std::atomic<bool> reused = false;
    std::atomic<bool> evicted = false;
  };

  explicit TaskCache(size_t budget = kDeviceBudget) : budget_(budget) {}

  bool admits(const device::TaskList& list) const { return costOf(list) <= budget_; }

  std::shared_ptr<Entry> find(const Key& key);
  std::shared_ptr<Entry> insert(const Key& key, const void* owner, const device::TaskList& list);
  void forget(const void* owner);

 private:
  using Order = std::list<std::shared_ptr<Entry>>;
  struct KeyHash {
    size_t operator()(const Key& key) const noexcept { return key.hash(); }
  };

  static size_t costOf(const device::TaskList& list);
  Order::iterator evict(Order::iterator entry);

  const size_t budget_;
  std::mutex mutex_;
  Order order_;  // The most recently used first.
  std::unordered_map<Key, Order::iterator, KeyHash> index_;
  size_t used_ = 0;
};

}  // namespace hcomm::engines
