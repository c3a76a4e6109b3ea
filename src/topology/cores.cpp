#include "topology/cores.h"

#include <hwloc.h>

#include <cerrno>
#include <memory>
#include <new>
#include <system_error>

namespace hcomm {
namespace {

using HwlocTopology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using HwlocBitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

void checkHwloc(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "hwloc");
}

std::vector<unsigned> cpusOf(hwloc_const_cpuset_t set) {
  std::vector<unsigned> cpus;
  for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu)) {
    cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

std::vector<std::vector<unsigned>> detectAllowedCores() {
  hwloc_topology_t handle = nullptr;
  checkHwloc(hwloc_topology_init(&handle));
  const HwlocTopology topology(handle, hwloc_topology_destroy);
  checkHwloc(hwloc_topology_load(topology.get()));

  const HwlocBitmap allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!allowed) throw std::bad_alloc();
  checkHwloc(hwloc_get_cpubind(topology.get(), allowed.get(), HWLOC_CPUBIND_THREAD));
  checkHwloc(
      hwloc_topology_restrict(topology.get(), allowed.get(), HWLOC_RESTRICT_FLAG_REMOVE_CPULESS));

  // Some virtual machines describe no cores, only hardware threads.
  const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
  std::vector<std::vector<unsigned>> cores;
  for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology.get(), depth, 0); core != nullptr;
       core = core->next_cousin) {
    cores.push_back(cpusOf(core->cpuset));
  }
  return cores;
}

}  // namespace hcomm
