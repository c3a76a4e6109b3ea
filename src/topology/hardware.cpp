#include "topology/hardware.h"

#include <hwloc.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <new>
#include <system_error>

static_assert(HWLOC_API_VERSION >= 0x00020100, "hcomm needs hwloc 2.1 or later");

namespace hcomm {
namespace {

using HwlocTopology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using HwlocBitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

void checkHwloc(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "hwloc");
}

HwlocTopology newHwlocTopology() {
  hwloc_topology_t topology = nullptr;
  checkHwloc(hwloc_topology_init(&topology));
  return {topology, hwloc_topology_destroy};
}

// Leaves out all discovery that the cache sizes do not need.
void selectOnlyCaches(hwloc_topology_t topology) {
  // The x86 component would bind the calling thread to each CPU in turn, to run CPUID there. This
  // call fails where hwloc has no such component.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");

  // With the disallowed CPUs included, the first CPU is the same in every cpuset.
  uint64_t flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020800
  flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
           HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
  checkHwloc(hwloc_topology_set_flags(topology, flags));

  checkHwloc(hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE));
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE}) {
    checkHwloc(hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL));
  }
}

uint64_t firstCpuCacheBytes(hwloc_topology_t topology, hwloc_obj_type_t type) {
  hwloc_obj_t cpu = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);
  const hwloc_obj* cache = hwloc_get_ancestor_obj_by_type(topology, type, cpu);
  return cache != nullptr ? cache->attr->cache.size : 0;
}

std::vector<unsigned> cpusOf(hwloc_const_cpuset_t set) {
  std::vector<unsigned> cpus;
  for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu)) {
    cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

DetectedCaches detectCaches() {
  // Where sysfs describes no CPUs, hwloc would find no caches, and would complain on stderr.
  if (access("/sys/devices/system/cpu/cpu0/topology/core_siblings", R_OK) != 0) return {};

  const HwlocTopology topology = newHwlocTopology();
  selectOnlyCaches(topology.get());
  checkHwloc(hwloc_topology_load(topology.get()));
  return {.l2Bytes = firstCpuCacheBytes(topology.get(), HWLOC_OBJ_L2CACHE),
          .l3Bytes = firstCpuCacheBytes(topology.get(), HWLOC_OBJ_L3CACHE)};
}

std::vector<std::vector<unsigned>> detectAllowedCores() {
  const HwlocTopology topology = newHwlocTopology();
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
