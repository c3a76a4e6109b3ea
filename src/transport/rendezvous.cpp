#include "transport/rendezvous.h"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <vector>

#include "core/config.h"
#include "core/error.h"
#include "core/per_process.h"
#include "transport/host.h"

namespace hcomm::transport {
namespace {

constexpr std::string_view kIdTag = "hcomm id";

struct Launcher {
  const char* rank;
  const char* ranks;
  std::vector<const char*> jobKey;
};

// The innermost launcher comes first: torchrun inside srun sets the variables of both.
std::vector<Launcher> launchers() {
  return {
      {"HCOMM_RANK", "HCOMM_NRANKS", {"HCOMM_JOB_ID"}},
      {"RANK",
       "WORLD_SIZE",
       {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"}},
      {"PMI_RANK", "PMI_SIZE", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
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

std::string jobKey(const Launcher& launcher) {
  struct Initialisations {
    std::atomic<uint64_t> count = 0;
  };
  std::string key = fmt::format("{} {}", geteuid(), perProcess<Initialisations>().count++);
  for (const char* variable : launcher.jobKey) {
    if (const auto setting = Setting::fromEnvironment(variable)) {
      key += fmt::format(" {}", setting->text);
    }
  }
  if (std::string_view(launcher.rank) == "PMI_RANK") key += fmt::format(" {}", pmiProxy());
  return key;
}

}  // namespace

Rendezvous Rendezvous::random() {
  Rendezvous place;
  fillRandom(std::as_writable_bytes(std::span(&place, 1)));
  return place;
}

Rendezvous Rendezvous::fromId(const hcommUniqueId& id) {
  if (std::string_view(id.internal, kIdTag.size()) != kIdTag) {
    fail(hcommInvalidArgument, "the id did not come from hcommGetUniqueId; send all {} bytes of it",
         sizeof id);
  }
  Rendezvous place;
  std::memcpy(static_cast<void*>(&place), id.internal + kIdTag.size(), sizeof place);
  return place;
}

hcommUniqueId Rendezvous::toId() const {
  hcommUniqueId id{};
  kIdTag.copy(id.internal, kIdTag.size());
  std::memcpy(id.internal + kIdTag.size(), this, sizeof *this);
  return id;
}

// 128-bit FNV-1a. The names need only differ, and be the same in every build.
Rendezvous Rendezvous::derive(std::string_view purpose) const {
  __extension__ using Wide = unsigned __int128;
  constexpr Wide kPrime = (Wide{1} << 88) + 0x13b;
  Wide hash = Wide{name[0]} << 64 | name[1];
  for (const char letter : purpose) hash = (hash ^ static_cast<uint8_t>(letter)) * kPrime;
  return {{static_cast<uint64_t>(hash >> 64), static_cast<uint64_t>(hash)}, secret};
}

std::string Rendezvous::socketName() const {
  return fmt::format("{}hcomm-{:016x}{:016x}", '\0', name[0], name[1]);
}

Seat seatFromLauncher() {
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
    seat.place = Rendezvous().derive(jobKey(launcher));
    return seat;
  }
  return {Rendezvous::random()};
}

}  // namespace hcomm::transport
