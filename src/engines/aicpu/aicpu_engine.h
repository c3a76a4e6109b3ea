// AICPU: one doorbell per call. The device expands the Plan, or replays the tasks that it cached.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "device/task_executor.h"
#include "engines/aicpu/task_cache.h"
#include "engines/engine.h"
#include "engines/expander.h"

namespace hcomm::engines {

class AicpuEngine final : public Engine, private device::Unit {
 public:
  // Without a cache, the device expands at every call.
  AicpuEngine(device::DeviceComm& devComm, Telemetry& telemetry, TaskCache* cache);
  ~AicpuEngine() override;

  void submit(const plan::Launch& launch, device::Queue& queue) override {
    queue.ring({this, &launch});
  }

  // What the latest call replayed or cached, if anything.
  TaskCache::Entry* latestEntry() const { return latest_; }

 private:
  static constexpr int kRecentBits = 8;

  bool start(const device::Descriptor& descriptor,
             const transport::BufferHalf& bufferHalf) override;
  bool resume() override;

  std::shared_ptr<TaskCache::Entry>& recentFor(const TaskCache::Key& key) {
    return recent_[key.hash() >> (64 - kRecentBits)];
  }
  void hold(std::shared_ptr<TaskCache::Entry> entry);
  bool lookUpOrExpand(const plan::Launch& launch);
  bool runBatches();

  const transport::Layout& layout_;
  Telemetry& telemetry_;
  TaskCache* cache_;
  // Entries that it can reuse without the cache's lock. Holding one keeps it in memory even after
  // it is evicted, so only short lists go in `recent_`. A long one is for a call that takes long.
  std::array<std::shared_ptr<TaskCache::Entry>, 1U << kRecentBits> recent_;
  std::shared_ptr<TaskCache::Entry> latestLong_;
  TaskCache::Entry* latest_ = nullptr;  // One of those.
  // A call that is not cached is expanded and run a batch at a time, which bounds its memory.
  std::optional<Expander> expander_;
  device::TaskList batch_;
  device::TaskExecutor executor_;
};

}  // namespace hcomm::engines
