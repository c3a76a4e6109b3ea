#include "placement.h"

#include <hwloc.h>
#include <sched.h>

#include <memory>
#include <new>

#include "posix.h"

namespace hcomm::run {
namespace {

constexpr const char* kNoTopology = "cannot find the allowed cores (--no-bind does without them)";

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Topology loadAllowedTopology() {
  hwloc_topology_t handle = nullptr;
  check(hwloc_topology_init(&handle), kNoTopology);
  Topology topology(handle, hwloc_topology_destroy);
  check(hwloc_topology_load(handle), kNoTopology);

  const Bitmap allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!allowed) throw std::bad_alloc();
  check(hwloc_get_cpubind(handle, allowed.get(), HWLOC_CPUBIND_THREAD), kNoTopology);
  check(hwloc_topology_restrict(handle, allowed.get(), HWLOC_RESTRICT_FLAG_REMOVE_CPULESS),
        kNoTopology);
  return topology;
}

Cpus membersOf(hwloc_const_cpuset_t set) {
  Cpus cpus;
  for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu)) {
    cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

std::vector<Cpus> allowedCores() {
  const Topology topology = loadAllowedTopology();
  // Some virtual machines describe no cores, only hardware threads.
  const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
  std::vector<Cpus> cores;
  for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology.get(), depth, 0); core != nullptr;
       core = core->next_cousin) {
    cores.push_back(membersOf(core->cpuset));
  }
  return cores;
}

void bindThisProcess(const Cpus& cpus) {
  // One cpu_set_t stops at CPU_SETSIZE, which large machines exceed.
  std::vector<cpu_set_t> mask(*std::max_element(cpus.begin(), cpus.end()) / CPU_SETSIZE + 1);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  check(sched_setaffinity(0, bytes, mask.data()), "cannot bind it (--no-bind turns binding off)");
}

}  // namespace hcomm::run
