// HOST: the caller expands the Plan at every call, and rings the doorbell for each task.
#pragma once

#include "device/task_executor.h"
#include "engines/engine.h"

namespace hcomm::engines {

class HostEngine final : public Engine, private device::Unit {
 public:
  HostEngine(device::DeviceComm& devComm, Telemetry& telemetry)
      : layout_(devComm.segment->layout()), executor_(devComm, telemetry) {}

  void submit(const plan::Launch& launch, device::Queue& queue) override;

 private:
  bool start(const device::Descriptor& descriptor, transport::BufferHalf bufferHalf) override;
  bool resume() override { return executor_.resume(); }

  const transport::Layout& layout_;
  device::TaskExecutor executor_;
};

}  // namespace hcomm::engines
