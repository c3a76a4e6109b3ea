// A launcher's variables are inherited by whatever its ranks start, other launchers included. So
// the ancestors' environments show the order of the launchers: going up, the innermost one's
// variables are the first to disappear or change.
//
// Ranks that chose differently would never connect. Each choice here therefore rests on what is the
// same for all ranks of a job, and not, say, on two launchers giving one process the same rank.
#include "transport/bootstrap/launcher_detection.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <tuple>

#include "core/config.h"
#include "core/error.h"
#include "transport/bootstrap/ancestors.h"

namespace hcomm::transport {
namespace {

using enum LauncherKind;
using Ancestors = std::span<const Ancestor>;

// If one wrapper sets the variables of several launchers, the first in this table wins.
const std::array<Launcher, 6>& knownLaunchers() {
  static const auto* const launchers = new std::array<Launcher, 6>{{
      {.kind = kHcommRun,
       .name = "hcomm-run",
       .rank = "HCOMM_RANK",
       .ranks = "HCOMM_NRANKS",
       .marker = "HCOMM_RUN_UID",
       .jobKey = {"HCOMM_JOB_ID"},
       .requiredKey = {"HCOMM_JOB_ID"},
       .parents = {"hcomm-keeper"}},
      {.kind = kTorchrun,
       .name = "torchrun",
       .rank = "RANK",
       .ranks = "WORLD_SIZE",
       .localRanks = "LOCAL_WORLD_SIZE",
       .marker = "TORCHELASTIC_RUN_ID",
       .jobKey = {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID",
                  "TORCHELASTIC_RESTART_COUNT"},
       .requiredKey = {"MASTER_PORT"},
       .parents = {"torchrun", "pt_elastic"}},
      {.kind = kOpenMpi,
       .name = "openmpi",
       .rank = "OMPI_COMM_WORLD_RANK",
       .ranks = "OMPI_COMM_WORLD_SIZE",
       .localRanks = "OMPI_COMM_WORLD_LOCAL_SIZE",
       .marker = "PMIX_NAMESPACE",
       .jobKey = {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"},
       .requiredKey = {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"},
       .parents = {"mpirun", "mpiexec", "orterun", "prterun", "orted", "prted", "prte"}},
      {.kind = kMpich,
       .name = "mpich",
       .rank = "PMI_RANK",
       .ranks = "PMI_SIZE",
       .localRanks = "MPI_LOCALNRANKS",
       .marker = "MPI_LOCALNRANKS",
       .jobKey = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
       .parents = {"hydra_pmi_proxy"}},
      {.kind = kMpichPort, .name = "mpich", .rank = "PMI_ID", .marker = "PMI_PORT"},
      {.kind = kSrun,
       .name = "srun",
       .rank = "SLURM_PROCID",
       .ranks = "SLURM_NTASKS",
       .marker = "SLURM_STEP_ID",
       .jobKey = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
       .requiredKey = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
       .parents = {"slurmstepd"}},
  }};  // Never destroyed, because other threads may use it during exit.
  return *launchers;
}

bool hasVariable(const char* name) { return !launcherVariable(name).empty(); }

bool startsRanksOf(const Launcher& launcher, const Ancestor& process) {
  return std::ranges::count(launcher.parents, process.name) != 0;
}

bool startsRanks(const Ancestor& process) {
  return std::ranges::any_of(knownLaunchers(),
                             [&](const Launcher& each) { return startsRanksOf(each, process); });
}

// How many processes, from this one up, started with the variable's present value. One whose
// environment is hidden counts as having it, unless it is a launcher, which may have set it.
size_t depthOfVariable(const char* name, Ancestors ancestors) {
  const auto lacksIt = [&](const Ancestor& process) {
    return process.environment ? process.variable(name) != launcherVariable(name)
                               : startsRanks(process);
  };
  return std::ranges::find_if(ancestors, lacksIt) - ancestors.begin();
}

// A batch script and salloc's shell have the variables of task 0, but no other task is running.
bool isOutsideSlurmStep(Ancestors ancestors) {
  constexpr uint64_t kLastOrdinaryStep = 0xfffffff0;  // Slurm's SLURM_MAX_NORMAL_STEP_ID.
  const auto step = Setting::fromEnvironment("SLURM_STEP_ID");
  if (!step) return hasVariable("SLURM_JOB_ID") && launcherVariable("SLURM_PROCID") == "0";
  if (std::strtoull(step->text.data(), nullptr, 10) > kLastOrdinaryStep) return true;
  // A script that was submitted from a step inherits that step's id.
  const auto daemon = std::ranges::find(ancestors, "slurmstepd", &Ancestor::name);
  return daemon != ancestors.end() && daemon->title.find(".batch]") != std::string::npos;
}

bool isPresent(const Launcher& launcher, Ancestors ancestors) {
  if (!hasVariable(launcher.rank)) return false;
  switch (launcher.kind) {
    case kMpichPort: return hasVariable(launcher.marker);
    case kSrun: return !isOutsideSlurmStep(ancestors);
    case kTorchrun:  // Python libraries default to WORLD_SIZE=1, knowing nothing of HCOMM_RANK.
      return hasVariable(launcher.marker) || launcherVariable(launcher.ranks) != "1" ||
             !hasVariable("HCOMM_RANK");
    default: return true;
  }
}

// The job key does not affect the depth: a program may set MASTER_PORT and inherit a stale RANK.
Launch locateLaunch(const Launcher& launcher, Ancestors ancestors) {
  size_t parent = std::min<size_t>(1, ancestors.size());
  while (parent < ancestors.size() && !startsRanksOf(launcher, ancestors[parent])) ++parent;
  const bool marked = hasVariable(launcher.marker);
  const size_t marker =
      marked ? std::min(parent, depthOfVariable(launcher.marker, ancestors)) : parent;

  Launch launch{&launcher, std::min(marker, depthOfVariable(launcher.rank, ancestors))};
  if (launcher.isSetByHand()) {
    launch.depth = std::min(launch.depth, depthOfVariable(launcher.ranks, ancestors));
  }
  if (launch.depth == parent && parent < ancestors.size()) launch.parent = ancestors[parent].pid;
  launch.genuine = launch.parent || (marked && marker == launch.depth);
  return launch;
}

// Wrappers copy a rank to another launcher's variable, for libraries that know only that one.
bool isStrayRank(const Launch& launch) {
  const Launcher& launcher = *launch.launcher;
  if (launch.genuine || launcher.kind == kHcommRun) return false;
  return launcher.kind == kSrun || !hasVariable(launcher.ranks);
}

// Whether the variables of `launches`, which the ancestor at their depth lacks, can only have been
// set below it. A daemon instead hands its ranks the environment of a command that ran elsewhere,
// and init adopts orphans whose launchers have gone.
bool wereSetBelowAncestor(std::span<const Launch> launches, Ancestors ancestors) {
  const size_t depth = launches.front().depth;
  if (depth == ancestors.size() || !ancestors[depth].environment) return false;
  if (depth == 0) return true;
  const Ancestor& process = ancestors[depth];
  if (process.name == "hydra_pmi_proxy") {
    const std::string command = depth + 1 < ancestors.size() ? ancestors[depth + 1].name : "";
    return command == "mpiexec" || command == "mpirun";
  }
  constexpr std::array kDaemons{"slurmstepd", "orted", "prted", "prte", "systemd"};
  if (std::ranges::count(kDaemons, process.name) != 0) return false;
  if (startsRanks(process)) return true;
  // An unknown process that gives out MPI's or Slurm's variables may be a daemon too.
  return process.pid != 1 &&
         std::ranges::all_of(launches, &Launcher::isSetByHand, &Launch::launcher);
}

bool haveSameSize(const Launch& one, const Launch& other) {
  return launcherVariable(one.launcher->sizeVariable()) ==
         launcherVariable(other.launcher->sizeVariable());
}

bool haveSameRank(const Launch& one, const Launch& other) {
  return launcherVariable(one.launcher->rank) == launcherVariable(other.launcher->rank);
}

[[noreturn]] void failAmbiguous(const Launch& one, const Launch& other) {
  fail(hcommInvalidArgument,
       "cannot tell whether {} or {} is this process's rank; set HCOMM_LAUNCHER to {} or {}",
       one.launcher->rank, other.launcher->rank, one.launcher->name, other.launcher->name);
}

Launch innermostOf(std::vector<Launch> launches, Ancestors ancestors) {
  const size_t depth = std::ranges::min(launches, {}, &Launch::depth).depth;
  std::erase_if(launches, [&](const Launch& launch) { return launch.depth != depth; });

  // The rest all appeared in one step. What the ancestor there didn't set, a wrapper set later.
  if (wereSetBelowAncestor(launches, ancestors)) {
    return std::ranges::min(launches, {}, [](const Launch& each) { return !!each.parent; });
  }
  // Below a launcher's own process, any other would show as an ancestor. So the others are outer
  // ones, except for what a wrapper may have set before exec, or a process that is hidden.
  if (std::ranges::any_of(launches, [](const Launch& each) { return !!each.parent; })) {
    const bool hidden = std::ranges::count(ancestors.first(depth), false, [](const Ancestor& each) {
                          return each.environment.has_value();
                        }) != 0;
    std::erase_if(launches, [&](const Launch& each) {
      return !each.parent && !(each.launcher->isSetByHand() && (!each.genuine || hidden));
    });
  }
  const Launch& first = launches.front();
  for (const Launch& other : launches) {
    if (!haveSameRank(first, other) || !haveSameSize(first, other)) failAmbiguous(first, other);
  }
  return first;
}

Launch namedLaunch(const Setting& name, std::vector<Launch> launches, Ancestors ancestors) {
  const auto isNamed = [&](const Launcher& launcher) { return name.is(launcher.name); };
  const auto* const named = std::ranges::find_if(knownLaunchers(), isNamed);
  if (named == knownLaunchers().end()) {
    name.refuse("one of hcomm-run, torchrun, openmpi, mpich, srun");
  }
  std::erase_if(launches, [&](const Launch& launch) { return !isNamed(*launch.launcher); });
  if (launches.empty()) {
    fail(hcommInvalidArgument, "{} is {}, but that launcher has given this process no {}",
         name.name, named->name, named->rank);
  }
  return innermostOf(launches, ancestors);
}

// A wrapper that copies a launcher's rank and size makes no new job, and its own key, such as a
// fixed MASTER_PORT, may be that of other jobs too. But each of the launcher's ranks may as well be
// starting a job of that same size, under a key of its own. So both keys count.
std::vector<Launch> jobOf(const Launch& innermost, const std::vector<Launch>& launches) {
  const auto nearness = [](const Launch& each) {
    return std::tuple(!each.genuine, each.depth, !each.parent,
                      -static_cast<int>(each.launcher->kind));
  };
  const Launch starter = std::ranges::min(launches, {}, nearness);
  if (!starter.genuine || !haveSameSize(starter, innermost)) return {innermost};

  std::vector<Launch> job;
  for (const Launch& each : launches) {
    // A rank can't see that a wrapper has set a variable if it had that value before.
    const bool mayBeCopy = each.launcher->isSetByHand() && haveSameSize(each, starter);
    if (each.launcher == starter.launcher) continue;
    if (each.launcher == innermost.launcher || mayBeCopy) job.push_back(each);
  }
  job.push_back(starter);
  return job;
}

// Every rank of an outer hcomm-run has its HCOMM_JOB_ID, and each may start a job of its own.
bool isJobIdMeantFor(const Launch& innermost, Ancestors ancestors) {
  if (!hasVariable("HCOMM_JOB_ID")) return false;
  if (innermost.launcher->kind == kHcommRun && !innermost.genuine) return true;
  const size_t depth = depthOfVariable("HCOMM_JOB_ID", ancestors);
  return std::ranges::all_of(std::array{"HCOMM_RANK", "HCOMM_RUN_UID"}, [&](const char* name) {
    return !hasVariable(name) || depth < depthOfVariable(name, ancestors);
  });
}

}  // namespace

// srun --preserve-env leaves the size of the whole allocation in SLURM_NTASKS.
const char* Launcher::sizeVariable() const {
  return kind == kSrun && hasVariable("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : ranks;
}

std::string_view launcherVariable(const char* name) {
  const auto setting = name != nullptr ? Setting::fromEnvironment(name) : std::nullopt;
  return setting ? setting->trimmed() : "";
}

std::optional<Launches> detectLaunches() {
  const std::vector<Ancestor> ancestors = readAncestors();
  std::vector<Launch> launches;
  for (const Launcher& launcher : knownLaunchers()) {
    if (isPresent(launcher, ancestors)) launches.push_back(locateLaunch(launcher, ancestors));
  }
  if (!std::ranges::all_of(launches, isStrayRank)) std::erase_if(launches, isStrayRank);
  const auto name = Setting::fromEnvironment("HCOMM_LAUNCHER");
  if (!name && launches.empty()) return std::nullopt;

  const Launch innermost =
      name ? namedLaunch(*name, launches, ancestors) : innermostOf(launches, ancestors);
  if (name && innermost.genuine) launches = {innermost};
  return Launches{innermost, jobOf(innermost, launches), isJobIdMeantFor(innermost, ancestors)};
}

}  // namespace hcomm::transport
