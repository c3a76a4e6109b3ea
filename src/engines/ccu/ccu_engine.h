// CCU_SCHED and CCU_MS: a Plan is translated once into resident microcode, and a call launches it.
#pragma once

#include <memory>

#include "device/ccu/machine.h"
#include "engines/ccu/data_path.h"
#include "engines/engine.h"

namespace hcomm::engines {

using ccu::DataPath;

class CcuEngine final : public Engine, private device::Unit {
 public:
  // Takes one grant, and gives each engine a mission and a part of it that all its kernels share.
  static EnginePair create(DataPath path, device::DeviceComm& devComm, const CcuConfig& config,
                           const EngineOptions& first);

  CcuEngine(DataPath path, device::DeviceComm& devComm, Telemetry& telemetry,
            const CcuConfig& config, std::shared_ptr<const ccu::Grant> grant,
            const ccu::Runs& share);
  ~CcuEngine() override { grant_->die().unloadKernels(holder_); }

  void submit(const plan::Launch& launch, device::Queue& queue) override;

  const ccu::Grant& grant() const { return *grant_; }
  // Null before the first call.
  const ccu::LoadedKernel* latestKernel() const { return kernel_; }

 private:
  std::span<std::byte> rangeOf(const transport::BufferHalf& half, const plan::Plan& plan) const;
  bool start(const device::Descriptor& descriptor,
             const transport::BufferHalf& bufferHalf) override;
  bool resume() override { return mission_.resume(); }

  void makeResident(const plan::Launch& launch);

  const DataPath path_;
  const transport::Layout& layout_;
  const std::byte* const segmentStart_;
  Telemetry& telemetry_;
  const CcuConfig config_;
  const std::shared_ptr<const ccu::Grant> grant_;
  const ccu::Runs share_;
  const ccu::Die::Holder holder_;
  ccu::Mission mission_;
  uint64_t planOfKernel_ = 0;
  const ccu::LoadedKernel* kernel_ = nullptr;
  alignas(kCacheLine) std::array<std::byte, 2 * ccu::kScratchBytes> scratch_{};
};

}  // namespace hcomm::engines
