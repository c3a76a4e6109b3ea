// A launch of a user's vector-core kernel.
#pragma once

#include "api/streams/operation.h"
#include "hcomm/kernel/abi.h"

namespace hcomm::api {

// It copies the name and the arguments.
std::shared_ptr<Operation> userKernelOperation(const hcommKernel_t& given);

}  // namespace hcomm::api
