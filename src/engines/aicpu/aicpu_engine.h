// AICPU: one doorbell per call. The device expands the Plan, or replays the tasks that it cached.
#pragma once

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
  TaskCache::Entry* latestEntry() const { return latest_.get(); }

 private:
  bool start(const device::Descriptor& descriptor, transport::BufferHalf bufferHalf) override;
  bool resume() override;

  bool lookUpOrExpand(const plan::Launch& launch);
  bool runBatches();

  const transport::Layout& layout_;
  Telemetry& telemetry_;
  TaskCache* cache_;
  std::shared_ptr<TaskCache::Entry> latest_;
  // A call that is not cached is expanded and run a batch at a time, which bounds its memory.
  std::optional<Expander> expander_;
  device::TaskList batch_;
  device::TaskExecutor executor_;
};

}  // namespace hcomm::engines
