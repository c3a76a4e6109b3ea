#include "show/local_ranks.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "core/scope_exit.h"
#include "matrix/case.h"
#include "runtime/objects.h"

namespace hcomm::inspect {
namespace {

// Runs `body` in a child process that dies with this one. The parent learns of the child's failure
// through the communicator.
pid_t startChild(const std::function<void()>& body) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) failSystem("start a rank", errno);
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setenv("HCOMM_DEBUG", "NONE", 1);
  try {
    if (getppid() == parent) body();
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

void declareCommOptions(Options& options) {
  options.add("-n,--ranks", "N", "The number of ranks (default: 2)");
  options.add("-e,--engine", "NAME", "As HCOMM_OP_EXPANSION_MODE");
  options.add("-a,--algorithm", "NAME", "As HCOMM_ALGO");
}

void runOnLocalRanks(Options& options, int shown,
                     const std::function<void(runtime::Communicator&)>& body) {
  const int ranks = ranksOf(options);
  const std::string engine(options.get("--engine", "").text);
  const std::string algorithm(options.get("--algorithm", "").text);
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = engine.c_str();
  config.algorithm = algorithm.c_str();
  // Load the settings first, so that a bad one is reported before any process starts.
  const std::optional<Algorithm> forced = loadConfig(&config).algorithm;
  if (!algorithm.empty() && forced && needsSeveralHosts(*forced)) {
    fail(hcommInvalidArgument, "{} is for several hosts, but these ranks run on one",
         nameOf(*forced));
  }
  hcommUniqueId id;
  require(hcommGetUniqueId(&id));
  const auto runRank = [&](int rank) {
    hcommComm_t comm = nullptr;
    require(hcommCommInitRankConfig(&comm, ranks, id, rank, &config));
    const std::unique_ptr<hcommComm, decltype(&hcommCommDestroy)> owner(comm, hcommCommDestroy);
    const std::shared_ptr<runtime::Communicator> communicator = runtime::Communicators::share(comm);
    try {
      body(*communicator);
    } catch (...) {
      throw communicator->devComm().errorState.setError(currentError());
    }
  };

  std::vector<pid_t> children;
  const ScopeExit endChildren([&] {
    for (const pid_t child : children) kill(child, SIGKILL);
    for (const pid_t child : children) waitpid(child, nullptr, 0);
  });
  for (int rank = 0; rank < ranks; ++rank) {
    if (rank != shown) children.push_back(startChild([&] { runRank(rank); }));
  }
  runRank(shown);
}

void require(hcommResult_t result) {
  if (result != hcommSuccess) throw Error(result, hcommGetLastError(nullptr));
}

}  // namespace hcomm::inspect
