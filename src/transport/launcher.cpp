#include "transport/launcher.h"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <vector>

#include "core/config.h"
#include "core/error.h"
#include "core/per_process.h"

namespace hcomm::transport {
namespace {

struct Launcher {
  const char* rank;
  const char* ranks;
  std::vector<const char*> jobKey;
  const char* localRanks = nullptr;
};

// The innermost launcher comes first: torchrun inside srun sets the variables of both.
std::vector<Launcher> launchers() {
  return {
      {"HCOMM_RANK", "HCOMM_NRANKS", {"HCOMM_JOB_ID"}},
      {"RANK",
       "WORLD_SIZE",
       {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"},
       "LOCAL_WORLD_SIZE"},
      {"OMPI_COMM_WORLD_RANK",
       "OMPI_COMM_WORLD_SIZE",
       {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"},
       "OMPI_COMM_WORLD_LOCAL_SIZE"},
      {"PMI_RANK", "PMI_SIZE", {"SLURM_JOB_ID", "SLURM_STEP_ID"}, "MPI_LOCALNRANKS"},
      {"SLURM_PROCID", "SLURM_NTASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
  };
}

// MPICH puts no job key in the environment, but all ranks of a host talk to one proxy process.
pid_t pmiProxy() {
  const auto setting = Setting::fromEnvironment("PMI_FD");
  ucred proxy{};
  socklen_t length = sizeof proxy;
  if (setting) getsockopt(setting->asInteger(0, INT_MAX), SOL_SOCKET, SO_PEERCRED, &proxy, &length);
  return proxy.pid;
}

uint64_t countInitialisation() {
  struct Initialisations {
    std::atomic<uint64_t> count = 0;
  };
  return perProcess<Initialisations>().count++;
}

std::string jobKey(const Launcher& launcher) {
  std::string key = fmt::format("{} {}", geteuid(), countInitialisation());
  for (const char* variable : launcher.jobKey) {
    if (const auto setting = Setting::fromEnvironment(variable)) {
      key += fmt::format(" {}", setting->text);
    }
  }
  if (std::string_view(launcher.rank) == "PMI_RANK") key += fmt::format(" {}", pmiProxy());
  return key;
}

bool spansHosts(const Launcher& launcher, int ranks) {
  const auto local =
      launcher.localRanks != nullptr ? Setting::fromEnvironment(launcher.localRanks) : std::nullopt;
  if (local) return static_cast<int>(local->asInteger(0, INT_MAX)) < ranks;
  const auto nodes = Setting::fromEnvironment("SLURM_STEP_NUM_NODES");
  return std::string_view(launcher.jobKey.front()) == "SLURM_JOB_ID" && nodes &&
         nodes->asInteger(0, INT_MAX) > 1;
}

// No message quotes the secret.
Rendezvous fromCommId(const Setting& setting, double timeoutSeconds) {
  constexpr size_t kShortestSecret = 16;
  const std::string_view text = setting.trimmed();
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || text.size() - slash <= kShortestSecret) {
    fail(hcommInvalidArgument,
         "{} must be HOST:PORT/SECRET, with a secret of at least {} characters", setting.name,
         kShortestSecret);
  }
  const NetAddress address =
      NetAddress::resolve({"the address in HCOMM_COMM_ID", text.substr(0, slash)}, timeoutSeconds);
  const Rendezvous place{{}, Rendezvous().derive(text.substr(slash)).name, address};
  return place.derive(fmt::format("{} {}", text.substr(0, slash), countInitialisation()));
}

}  // namespace

Seat seatFromLauncher(double timeoutSeconds) {
  for (const Launcher& launcher : launchers()) {
    const auto rank = Setting::fromEnvironment(launcher.rank);
    if (!rank) continue;
    const auto size = Setting::fromEnvironment(launcher.ranks);
    if (!size) {
      fail(hcommInvalidArgument, "{} is set, but {} is not", launcher.rank, launcher.ranks);
    }
    Seat seat;
    seat.ranks = static_cast<int>(size->asInteger(1, HCOMM_MAX_RANKS));
    seat.rank = static_cast<int>(rank->asInteger(0, seat.ranks - 1));
    const auto id = Setting::fromEnvironment("HCOMM_COMM_ID");
    if (!id && spansHosts(launcher, seat.ranks)) {
      fail(hcommInvalidArgument,
           "the launcher has put the ranks on several hosts, so set HCOMM_COMM_ID to "
           "HOST:PORT/SECRET, "
           "with the address of one of them");
    }
    seat.place = id ? fromCommId(*id, timeoutSeconds) : Rendezvous().derive(jobKey(launcher));
    return seat;
  }
  return {Rendezvous::random()};
}

}  // namespace hcomm::transport
