// What a stream can run without a communicator.
#pragma once

#include <functional>

#include "runtime/streams/operation.h"

namespace hcomm::runtime {

std::shared_ptr<Operation> copyOperation(std::span<std::byte> to, Bytes from);

// The function gets the result of the work before it.
std::shared_ptr<Operation> hostOperation(std::function<void(hcommResult_t)> function);

}  // namespace hcomm::runtime
