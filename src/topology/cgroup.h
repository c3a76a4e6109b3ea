// The limits that control groups, of either version, put on this process.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace hcomm {

// The tightest of its own group's and of those above it, or UINT64_MAX.
uint64_t cgroupMemoryLimit();

struct CpuQuota {
  uint64_t group = 0;  // Tells the groups of one host apart. 0 if there is no quota.
  double cores = 0;
};
// From the process's own group upwards. A container has its quota, and a pod or a job another.
using CpuQuotas = std::array<CpuQuota, 4>;

CpuQuotas cgroupCpuQuotas();

// Whether some quota is shared by more of these processes than it gives cores.
bool exceedsQuota(std::span<const CpuQuotas> processes);

}  // namespace hcomm
