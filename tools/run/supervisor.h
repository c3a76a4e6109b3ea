// The process that starts the ranks, watches them, and ends whatever they leave behind.
#pragma once

#include <sys/types.h>

#include "job.h"
#include "signals.h"

namespace hcomm::run {

// Runs the job from a child of `front`, and returns the launcher's exit status.
int supervise(const Job& job, pid_t launcher, const SignalQueue& signals);

}  // namespace hcomm::run
