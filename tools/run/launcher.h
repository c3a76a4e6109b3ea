// The launcher process, which the user started and which represents the job to the shell.
//
//   launcher ── supervisor ─┬─ rank 0 ── ...
//                           └─ rank 1 ── ...
//
// No process can clean up after its own SIGKILL, so hcomm-run is two processes. The launcher only
// passes on signals and the exit status. Whichever of the two outlives the other ends the job.
#pragma once

#include "job.h"

namespace hcomm::run {

// Runs the job, and returns the launcher's exit status once none of its processes is left.
int launch(const Job& job);

}  // namespace hcomm::run
