// Launches of vector-core kernels: the user's own, and the built-in AllReduceAddRmsNorm.
#pragma once

#include "device/vector/kernel.h"
#include "runtime/communicator.h"
#include "runtime/kernel/add_rms_norm.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

// A kernel that runs later. A subclass owns what the Kernel points to, and rebinds its buffers.
class KernelOperation : public Operation {
 public:
  std::shared_ptr<device::Work> launch(bool fromGraph) final;

 protected:
  explicit KernelOperation(std::shared_ptr<Communicator> owner) : Operation(std::move(owner)) {}

  vector::Kernel kernel{};
};

// In user_kernel.cpp. Copies the kernel's name and arguments.
std::shared_ptr<Operation> userKernelOperation(const hcommKernel_t& given);

// In fused_operation.cpp. The caller fills in `call` up to epsilon, and this chooses the chunks.
void issueAddRmsNorm(AddRmsNormTiling call, hcommDataType_t type, hcommComm_t comm,
                     hcommStream_t stream);

}  // namespace hcomm::runtime
