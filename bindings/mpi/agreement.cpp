#include "agreement.h"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>

namespace hcomm::mpi {

// MPI's own notion of a host ignores namespaces and users. The host name is included to tell apart
// machines that were cloned while running, which have the same boot id.
std::optional<uint64_t> hostKey() {
  std::string boot;
  struct stat network {};
  char name[256] = "";
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
      stat("/proc/thread-self/ns/net", &network) != 0 || gethostname(name, sizeof name - 1) != 0) {
    return std::nullopt;
  }
  std::ostringstream all;
  all << boot << ' ' << network.st_ino << ' ' << geteuid() << ' ' << name;
  return std::hash<std::string>()(all.str());
}

}  // namespace hcomm::mpi
