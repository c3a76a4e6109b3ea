// The supervisor process, which starts the ranks, watches them, and ends any processes that they
// leave behind. Its process name is hcomm-keeper.
#pragma once

#include <sys/types.h>

#include "job.h"
#include "signals.h"

namespace hcomm::run {

// Runs the job in a child process of `launcher`, and returns the launcher's exit status.
int supervise(const Job& job, pid_t launcher, const SignalQueue& signals);

}  // namespace hcomm::run
