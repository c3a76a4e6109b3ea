// The process that the user started, which stands in for the job.
//
//   front ── keeper ─┬─ rank 0 ── ...
//                    └─ rank 1 ── ...
//
// No process can clean up after its own SIGKILL, so the launcher is two. The front only passes on
// signals and the exit status. Whichever of the two outlives the other ends the job.
#pragma once

#include "job.h"

namespace hcomm::run {

// Runs the job, and returns the launcher's exit status once none of its processes is left.
int launch(const Job& job);

}  // namespace hcomm::run
