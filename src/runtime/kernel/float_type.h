// The element types that the vector cores compute in.
#pragma once

#include "runtime/call.h"

namespace hcomm::runtime {

inline DataType checkedFloatType(hcommDataType_t type) {
  const DataType checked = checkedType(type);
  if (type != hcommFloat32 && type != hcommFloat16 && type != hcommBfloat16) [[unlikely]] {
    fail(hcommInvalidArgument, "the type is {}, and must be float32, float16 or bfloat16",
         nameOf(checked));
  }
  return checked;
}

}  // namespace hcomm::runtime
