// Which CPUs a process may run on, and whether they are enough for the ranks of a host.
#pragma once

#include <sched.h>

#include <span>

namespace hcomm {

// The calling thread's affinity mask. It can change, so each call asks the kernel.
cpu_set_t allowedCpus();

// How many of the allowed CPUs can be busy at once, within the process's cgroup quotas.
int usableCpuCount(const cpu_set_t& allowed);

// Whether some ranks, given each rank's affinity mask, outnumber the CPUs that they share.
bool isOversubscribed(std::span<const cpu_set_t> allowed);

}  // namespace hcomm
