#include "placement.h"

#include <sched.h>

#include <system_error>

#include "posix.h"
#include "topology/cores.h"

namespace hcomm::run {

std::vector<Cpus> allowedCores() {
  try {
    return detectAllowedCores();
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(),
                            "cannot find the allowed cores (--no-bind does without them)");
  }
}

void bindThisProcess(const Cpus& cpus) {
  // One cpu_set_t stops at CPU_SETSIZE, which large machines exceed.
  std::vector<cpu_set_t> mask(*std::max_element(cpus.begin(), cpus.end()) / CPU_SETSIZE + 1);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  check(sched_setaffinity(0, bytes, mask.data()), "cannot bind it (--no-bind turns binding off)");
}

}  // namespace hcomm::run
