// Starts the process of one rank.
#pragma once

#include <sys/types.h>

#include <variant>

#include "job.h"
#include "output_tagger.h"
#include "signals.h"

namespace hcomm::run {

// Returns the pid once the program is executing, or else why it is not.
std::variant<pid_t, Failure> startRank(const Job& job, int rank, const SignalQueue& signals,
                                       OutputTagger& tagger);

}  // namespace hcomm::run
