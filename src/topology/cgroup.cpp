#include "topology/cgroup.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "core/stdio_guard.h"

namespace hcomm {
namespace {

// The folders of this process's groups that may hold a controller's limits, innermost first.
std::vector<std::filesystem::path> groupFolders(const std::string& controller) {
  const std::filesystem::path root = "/sys/fs/cgroup";
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH, and version 2 lists no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!listed && !controllers.empty()) continue;
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      folders.push_back((listed ? root / controller : root) / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

// Uses the classic locale, because the program's own may take a space for a thousands separator.
std::ifstream openNumbers(const std::filesystem::path& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

// Returns 0 if there is no quota, which version 1 writes as -1, and version 2 as "max".
double coresAllowedBy(const std::filesystem::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(openNumbers(folder / "cpu.max") >> quota >> period)) {
    openNumbers(folder / "cpu.cfs_quota_us") >> quota;
    openNumbers(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

}  // namespace

uint64_t cgroupMemoryLimit() {
  const StdioGuard stdio;
  uint64_t limit = UINT64_MAX;
  for (const std::filesystem::path& folder : groupFolders("memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (uint64_t bytes = 0; openNumbers(folder / file) >> bytes) limit = std::min(limit, bytes);
    }
  }
  return limit;
}

CpuQuotas cgroupCpuQuotas() {
  const StdioGuard stdio;
  CpuQuotas quotas;
  size_t found = 0;
  for (const std::filesystem::path& folder : groupFolders("cpu")) {
    const double cores = coresAllowedBy(folder);
    struct stat status {};
    if (cores > 0 && found < quotas.size() && stat(folder.c_str(), &status) == 0) {
      quotas[found++] = {status.st_ino, cores};
    }
  }
  return quotas;
}

bool exceedsQuota(std::span<const CpuQuotas> processes) {
  std::map<uint64_t, int> sharers;
  for (const CpuQuotas& quotas : processes) {
    for (const CpuQuota& quota : quotas) {
      if (quota.group != 0 && ++sharers[quota.group] > quota.cores) return true;
    }
  }
  return false;
}

}  // namespace hcomm
