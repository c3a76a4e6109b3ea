// The part of the matrix for the mixture-of-experts operators and the detours: sequences of calls,
// drawn at random but always alike.
#pragma once

#include "matrix/verify_run.h"

namespace hcomm::inspect {

// The library reports all of these calls as ONE_SHOT, and so does the VerifyRun.
void verifySequences(VerifyRun& verifyRun, const CaseFilter& filter, const RankMap& rankMap,
                     uint64_t stagingBytes);

}  // namespace hcomm::inspect
