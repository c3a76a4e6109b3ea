// Works out which launcher started this process, when its environment has the variables of several.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <vector>

namespace hcomm::transport {

enum class LauncherKind { kHcommRun, kTorchrun, kOpenMpi, kMpich, kMpichPort, kSrun };

// How to recognise a launcher. The pointers are names of variables, or null if it has no such one.
struct Launcher {
  // Whether users also set its rank and size variables themselves.
  bool isSetByHand() const {
    return kind == LauncherKind::kHcommRun || kind == LauncherKind::kTorchrun;
  }

  // The variable that has the size in this process, which is usually `ranks`.
  const char* sizeVariable() const;

  LauncherKind kind;
  std::string_view name;  // In HCOMM_LAUNCHER.
  const char* rank;
  const char* ranks;
  const char* localRanks;
  const char* marker;                     // Set by the launcher itself, and not by a wrapper.
  std::vector<const char*> jobKey;        // The variables that tell its jobs apart.
  std::vector<const char*> requiredKey;   // Those of them without which the key is not unique.
  std::vector<std::string_view> parents;  // Names of the process that starts its ranks.
};

// A launcher whose variables this process has.
struct Launch {
  const Launcher* launcher = nullptr;
  // How many processes, from this one up, started with those variables. The innermost has least.
  size_t depth = 0;
  bool genuine = false;         // The launcher itself set them, and not a user or a wrapper.
  std::optional<pid_t> parent;  // The launcher's process, if it is the next ancestor after those.
};

struct Launches {
  Launch innermost;  // Gives the rank and the size.
  // The launches whose job keys together name the job. The last is the one that started the ranks.
  std::vector<Launch> job;
  // HCOMM_JOB_ID was set for this job, and was not just inherited from an outer hcomm-run.
  bool hasOwnJobId = false;
};

// Nothing if no launcher started this process. InvalidArgument if the innermost can't be told.
std::optional<Launches> detectLaunches();

// Without outer spaces, and empty if it is unset or `name` is null.
std::string_view launcherVariable(const char* name);

}  // namespace hcomm::transport
