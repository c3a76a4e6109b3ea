#include "founding.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "report.h"

namespace hcomm::mpi {
namespace {

// The ranks have just met in MPI, so one that stays away this long has failed on its own.
constexpr double kSecondsToJoin = 10;

// Such a rank would do the same at every new communicator. It orders nothing, so is relaxed.
std::atomic<bool> waitedInVain = false;

// Ranks can meet in hcomm if they have one kernel, network namespace and user. MPI's idea of a host
// knows nothing of the last two. The name tells apart machines that were cloned while running.
std::optional<uint64_t> whereabouts() {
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

// HCOMM_TIMEOUT, whose default here is MPI's: no limit. Nothing if it is not a number of seconds.
std::optional<double> timeoutSeconds() {
  const char* const setting = std::getenv("HCOMM_TIMEOUT");
  std::istringstream text(setting == nullptr ? "" : setting);
  text.imbue(std::locale::classic());
  double seconds = 0;
  if ((text >> std::ws).eof()) return seconds;
  if (text >> seconds && seconds >= 0 && (text >> std::ws).eof()) return seconds;
  warnOfFallback("HCOMM_TIMEOUT must be a number of seconds, or 0 for no limit");
  return std::nullopt;
}

// Leaves only the bits that are set on every rank.
template <class Ballot>
bool intersect(Ballot& ballot, MPI_Comm comm) {
  return PMPI_Allreduce(MPI_IN_PLACE, &ballot, sizeof ballot, MPI_BYTE, MPI_BAND, comm) ==
         MPI_SUCCESS;
}

// Rank 0's id, if all are willing and in one place.
std::optional<hcommUniqueId> agreeToMeet(MPI_Comm comm, int rank, bool willing) {
  // A bit in which two places differ ends up clear in both `place` and its complement.
  struct {
    uint64_t place = 0, complement = 0;
    hcommUniqueId id;
  } ballot{};
  std::ranges::fill(ballot.id.internal, '\xff');
  const std::optional<uint64_t> place = whereabouts();
  if (willing && place && (rank != 0 || hcommGetUniqueId(&ballot.id) == hcommSuccess)) {
    ballot.place = *place;
    ballot.complement = ~*place;
  }
  if (!intersect(ballot, comm) || ballot.place != ~ballot.complement) return std::nullopt;
  return ballot.id;
}

std::unique_ptr<Twin> join(MPI_Comm comm, const hcommUniqueId& id, int rank, int ranks,
                           double timeout) {
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.timeout = timeout == 0 ? kSecondsToJoin : std::min(timeout, kSecondsToJoin);
  hcommComm_t handle = nullptr;
  const Progress progress;
  const hcommResult_t result = hcommCommInitRankConfig(&handle, ranks, id, rank, &config);
  if (result != hcommSuccess) {
    if (result == hcommTimeout) waitedInVain.store(true, std::memory_order_relaxed);
    warnOfFallback(hcommGetLastError(nullptr));
    return nullptr;
  }
  hcommCommSetTimeout(handle, timeout);
  return std::make_unique<Twin>(comm, handle, rank, ranks);
}

}  // namespace

std::unique_ptr<Twin> foundTwin(MPI_Comm comm, bool willing) {
  int joinsTwoGroups = 0, rank = 0, ranks = 0;
  require(PMPI_Comm_test_inter(comm, &joinsTwoGroups));
  require(PMPI_Comm_rank(comm, &rank));
  require(PMPI_Comm_size(comm, &ranks));
  if (joinsTwoGroups != 0 || ranks == 1 || ranks > HCOMM_MAX_RANKS) return nullptr;

  const std::optional<double> timeout = timeoutSeconds();
  const std::optional<hcommUniqueId> id =
      agreeToMeet(comm, rank, willing && timeout && !waitedInVain.load(std::memory_order_relaxed));
  if (!id) return nullptr;
  std::unique_ptr<Twin> twin = join(comm, *id, rank, ranks, *timeout);
  bool joined = twin != nullptr;
  return intersect(joined, comm) && joined ? std::move(twin) : nullptr;
}

}  // namespace hcomm::mpi
