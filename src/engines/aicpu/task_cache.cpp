#include "engines/aicpu/task_cache.h"

#include "core/per_process.h"

namespace hcomm::engines {

TaskCache& TaskCache::ofDevice() { return perProcess<TaskCache>(); }

size_t TaskCache::costOf(const device::TaskList& list) {
  constexpr size_t kNodesAndHeapHeaders = 160;
  return list.bytes() + sizeof(Entry) + kNodesAndHeapHeaders;
}

std::shared_ptr<TaskCache::Entry> TaskCache::find(const Key& key) {
  const std::lock_guard guard(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  order_.splice(order_.begin(), order_, found->second);
  order_.front()->reused.store(false, std::memory_order_relaxed);
  return order_.front();
}

std::shared_ptr<TaskCache::Entry> TaskCache::insert(const Key& key, const void* owner,
                                                    const device::TaskList& list) {
  auto entry = std::make_shared<Entry>();
  entry->key = key;
  entry->owner = owner;
  entry->list = list;

  const std::lock_guard guard(mutex_);
  // An entry that was reused without the lock takes its place at the front only now, and only once,
  // so that a busy holder cannot keep this loop going.
  for (size_t skipsLeft = order_.size(); !order_.empty() && used_ + costOf(list) > budget_;) {
    const auto oldest = std::prev(order_.end());
    if (skipsLeft > 0 && (*oldest)->reused.exchange(false, std::memory_order_relaxed)) {
      --skipsLeft;
      order_.splice(order_.begin(), order_, oldest);
    } else {
      evict(oldest);
    }
  }
  order_.push_front(entry);
  index_.emplace(key, order_.begin());
  used_ += costOf(list);
  return entry;
}

void TaskCache::forget(const void* owner) {
  const std::lock_guard guard(mutex_);
  for (auto entry = order_.begin(); entry != order_.end();) {
    entry = (*entry)->owner == owner ? evict(entry) : std::next(entry);
  }
}

TaskCache::Order::iterator TaskCache::evict(Order::iterator entry) {
  (*entry)->evicted.store(true, std::memory_order_relaxed);
  used_ -= costOf((*entry)->list);
  index_.erase((*entry)->key);
  return order_.erase(entry);
}

}  // namespace hcomm::engines
