// Launches the kernel of AllReduceAddRmsNorm.
#pragma once

#include "hcomm/hcomm.h"
#include "runtime/kernel/add_rms_norm.h"

namespace hcomm::runtime {

// It chooses the chunks of `call`.
void issueAddRmsNorm(AddRmsNormTiling call, hcommDataType_t type, hcommComm_t comm,
                     hcommStream_t stream);

}  // namespace hcomm::runtime
