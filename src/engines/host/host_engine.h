// HOST: the caller expands the Plan at every call, and rings the doorbell for each task.
#pragma once

#include "device/task_executor.h"
#include "engines/engine.h"
#include "engines/expander.h"

namespace hcomm::engines {

class HostEngine final : public Engine, private device::Unit {
 public:
  HostEngine(device::DeviceComm& devComm, Telemetry& telemetry)
      : layout_(devComm.segment->layout()), executor_(devComm, telemetry) {}

  void submit(const plan::Launch& launch, device::Queue& queue) override {
    Expander expander(launch, layout_);
    device::TaskList& task = queue.draft();
    for (bool first = true;; first = false) {
      task.clear();
      if (!expander.next(task)) return;
      queue.counters().add(Counter::kTasksExpanded, task.tasks.size());
      if (!queue.ring({this, &launch, &task, first})) return;
    }
  }

 private:
  bool start(const device::Descriptor& descriptor,
             const transport::BufferHalf& bufferHalf) override {
    if (descriptor.first) executor_.bind(descriptor, bufferHalf);
    return executor_.start(*descriptor.tasks);
  }
  bool resume() override { return executor_.resume(); }

  const transport::Layout& layout_;
  device::TaskExecutor executor_;
};

}  // namespace hcomm::engines
