// A launch of a user's vector-core kernel.
#pragma once

#include "hcomm/kernel/abi.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

// Copies the kernel's name and arguments.
std::shared_ptr<Operation> userKernelOperation(const hcommKernel_t& given);

}  // namespace hcomm::runtime
