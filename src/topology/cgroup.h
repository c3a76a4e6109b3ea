// The limits that control groups, of either version, put on this process.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace hcomm {

// The lowest memory limit of the process's cgroup and its ancestors, or UINT64_MAX if none has one.
uint64_t cgroupMemoryLimit();

struct CpuQuota {
  uint64_t group = 0;  // Identifies the cgroup on its host. 0 marks an unused entry.
  double cores = 0;
};
// The quotas of the process's cgroup and its ancestors, innermost first. There may be several: for
// example one for a container, and another for its pod or job.
using CpuQuotas = std::array<CpuQuota, 4>;

CpuQuotas cgroupCpuQuotas();

// Whether some quota is shared by more of these processes than it allows cores.
bool exceedsQuota(std::span<const CpuQuotas> processes);

}  // namespace hcomm
