#include "engines/aicpu/aicpu_engine.h"

namespace hcomm::engines {
namespace {

constexpr size_t kBatchBytes = 16 * kKiB;
constexpr size_t kLongestRecentList = 4 * kKiB;

bool reuses(TaskCache::Entry* entry, const TaskCache::Key& key) {
  return entry != nullptr && entry->key == key && entry->reuse();
}

}  // namespace

AicpuEngine::AicpuEngine(device::DeviceComm& devComm, Telemetry& telemetry, TaskCache* cache)
    : layout_(devComm.segment->layout()),
      telemetry_(telemetry),
      cache_(cache),
      executor_(devComm, telemetry) {}

AicpuEngine::~AicpuEngine() {
  if (cache_ != nullptr) cache_->forget(this);
}

bool AicpuEngine::start(const device::Descriptor& descriptor,
                        const transport::BufferHalf& bufferHalf) {
  const plan::Launch& launch = *descriptor.launch;
  executor_.bind(descriptor, bufferHalf);
  expander_.reset();
  const TaskCache::Key key(launch);
  if (reuses(latest_, key) || reuses(latest_ = recentFor(key).get(), key)) [[likely]] {
    telemetry_.add(Counter::kCacheHits);
  } else if (!lookUpOrExpand(launch)) {
    return runBatches();
  }
  return executor_.start(latest_->list);
}

bool AicpuEngine::resume() {
  if (!expander_) return executor_.resume();
  return executor_.resume() && (executor_.dropped() || runBatches());
}

void AicpuEngine::hold(std::shared_ptr<TaskCache::Entry> entry) {
  latest_ = entry.get();
  (latest_->list.bytes() <= kLongestRecentList ? recentFor(latest_->key) : latestLong_) =
      std::move(entry);
}

// Returns true with the call's tasks in `latest_`, or false with a fresh `expander_`.
bool AicpuEngine::lookUpOrExpand(const plan::Launch& launch) {
  if (cache_ != nullptr) {
    const TaskCache::Key key(launch);
    if (std::shared_ptr<TaskCache::Entry> found = cache_->find(key)) {
      telemetry_.add(Counter::kCacheHits);
      hold(std::move(found));
      return true;
    }
    telemetry_.add(Counter::kCacheMisses);

    device::TaskList list;
    for (Expander expander(launch, layout_); cache_->admits(list) && expander.next(list);) {
    }
    telemetry_.add(Counter::kTasksExpanded, list.tasks.size());
    if (cache_->admits(list)) {
      hold(cache_->insert(key, this, list));
      return true;
    }
  }
  latest_ = nullptr;
  expander_.emplace(launch, layout_);
  return false;
}

bool AicpuEngine::runBatches() {
  do {
    batch_.clear();
    while (batch_.bytes() < kBatchBytes && expander_->next(batch_)) {
    }
    if (batch_.tasks.empty()) break;
    telemetry_.add(Counter::kTasksExpanded, batch_.tasks.size());
    if (!executor_.start(batch_)) return false;
  } while (!executor_.dropped());
  return true;
}

}  // namespace hcomm::engines
