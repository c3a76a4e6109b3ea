// The part of the matrix for the mixture-of-experts operators and the detours: sequences of calls,
// drawn at random but always alike.
#pragma once

#include "matrix/survey.h"

namespace hcomm::inspect {

// The library reports all of these calls as ONE_SHOT, and so does the Survey.
void surveySequences(Survey& survey, const Selection& selection, const Seating& seating,
                     uint64_t stagingBytes);

}  // namespace hcomm::inspect
