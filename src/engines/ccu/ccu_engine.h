// CCU_SCHED and CCU_MS: a Plan is translated once into resident microcode, and a call launches it.
#pragma once

#include <span>

#include "device/ccu/machine.h"
#include "engines/ccu/data_path.h"
#include "engines/engine.h"

namespace hcomm::engines {

using ccu::DataPath;

class CcuEngine final : public Engine, private device::Unit {
 public:
  // Takes one grant, of which each of the pair gets a mission and a part that all its kernels
  // share.
  static EnginePair create(DataPath path, device::Lane& lane);

  CcuEngine(DataPath path, device::Lane& lane, Instruments& instruments,
            std::shared_ptr<const ccu::Grant> grant, const ccu::PerResource<ccu::Run>& share);
  ~CcuEngine() override { grant_->die().unloadKernels(this); }

  void submit(const plan::Launch& launch, device::Queue& queue) override;

  // The latest kernel, where it lies in instruction space.
  std::span<ccu::Instruction> latestKernel() const { return kernel_; }

 private:
  bool start(const device::Descriptor& descriptor, transport::Side side) override;
  bool resume() override { return mission_.resume(); }

  void makeResident(const plan::Plan& plan);

  const DataPath path_;
  const transport::Layout& layout_;
  Instruments& instruments_;
  const std::shared_ptr<const ccu::Grant> grant_;
  const ccu::PerResource<ccu::Run> share_;
  ccu::Mission mission_;
  uint64_t planOfKernel_ = 0;
  std::span<ccu::Instruction> kernel_;
  alignas(kCacheLine) std::array<std::byte, ccu::kScratchBytes> scratch_;
};

}  // namespace hcomm::engines
