// Launches the kernel of AllReduceAddRmsNorm.
#pragma once

#include "api/kernel/add_rms_norm.h"
#include "hcomm/hcomm.h"

namespace hcomm::api {

// It chooses the chunks of `call`.
void issueAddRmsNorm(AddRmsNormTiling call, hcommDataType_t type, hcommComm_t comm,
                     hcommStream_t stream);

}  // namespace hcomm::api
