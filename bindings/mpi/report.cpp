#include "report.h"

#include <strings.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <sstream>
#include <string>

#include "settings.h"

namespace hcomm::mpi {
namespace {

constexpr std::array kNames{"Allreduce", "Allgather", "Reduce_scatter", "Reduce_scatter_block",
                            "Alltoall",  "Alltoallv", "Bcast",          "Reduce",
                            "Barrier"};

// Relaxed: they are read when MPI ends, which the program orders after its other calls.
using Count = std::atomic<uint64_t>;
struct Tally {
  Count taken, all;
};
constinit std::array<Tally, kNames.size()> calls{};
constinit std::array<Count, 2> communicators{};

void increment(Count& count) { count.fetch_add(1, std::memory_order_relaxed); }

}  // namespace

bool isReporting() {
  static const bool reporting = [] {
    const std::string setting = settingOf("HCOMM_MPI_REPORT");
    if (!setting.empty() && setting != "0" && setting != "1") {
      std::fputs("hcomm-mpi: HCOMM_MPI_REPORT must be 0 or 1\n", stderr);
    }
    return setting == "1";
  }();
  return reporting;
}

void countCall(Collective collective, bool taken) {
  if (!isReporting()) return;
  Tally& tally = calls[static_cast<size_t>(collective)];
  increment(tally.all);
  if (taken) increment(tally.taken);
}

void countCommunicator(Event event) {
  if (isReporting()) increment(communicators[static_cast<size_t>(event)]);
}

void printReport(int rank) {
  if (!isReporting()) return;
  uint64_t taken = 0, all = 0;
  std::ostringstream details, line;
  details.imbue(std::locale::classic());
  line.imbue(std::locale::classic());
  for (size_t index = 0; index < calls.size(); ++index) {
    const Tally& tally = calls[index];
    if (tally.all == 0) continue;
    details << (all == 0 ? " (" : ", ") << kNames[index] << ' ' << tally.taken << '/' << tally.all;
    taken += tally.taken;
    all += tally.all;
  }
  const auto& [made, freed] = communicators;
  line << "hcomm-mpi: rank " << rank << ": took " << taken << " of " << all << " calls"
       << details.str() << (all == 0 ? "" : ")") << "; communicators: " << made << " made, "
       << freed << " freed\n";
  std::fputs(line.str().c_str(), stderr);  // One write, so that the ranks' lines don't mix.
}

void warnOfFallback(const char* reason) {
  static constinit std::atomic_flag warned;
  if (strcasecmp(settingOf("HCOMM_DEBUG").c_str(), "NONE") == 0 || warned.test_and_set()) return;
  std::fprintf(stderr, "hcomm-mpi: leaving a communicator to MPI: %s\n", reason);
}

}  // namespace hcomm::mpi
