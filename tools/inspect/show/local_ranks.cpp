#include "show/local_ranks.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "api/objects.h"
#include "matrix/case.h"

namespace hcomm::inspect {
namespace {

// None outlives its owner.
class Children {
 public:
  Children() = default;
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() {
    for (const pid_t child : children_) kill(child, SIGKILL);
    for (const pid_t child : children_) waitpid(child, nullptr, 0);
  }

  // The parent hears of a child's failure through the communicator.
  void start(const std::function<void()>& body) {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) failSystem("start a rank", errno);
    if (child > 0) return children_.push_back(child);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("HCOMM_DEBUG", "NONE", 1);
    try {
      if (getppid() == parent) body();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }

 private:
  std::vector<pid_t> children_;
};

}  // namespace

void CommOptions::addTo(CLI::App& command) {
  command.add_option("-n,--ranks", ranks, "The number of ranks (default: 2)")->type_name("N");
  command.add_option("-e,--engine", engine, "As HCOMM_OP_EXPANSION_MODE")->type_name("NAME");
  command.add_option("-a,--algorithm", algorithm, "As HCOMM_ALGO")->type_name("NAME");
}

int CommOptions::checkedRanks() const {
  return static_cast<int>(Setting{"--ranks", ranks}.asInteger(1, HCOMM_MAX_RANKS));
}

void runOnLocalRanks(const CommOptions& options, int shown,
                     const std::function<void(api::Communicator&)>& body) {
  const int ranks = options.checkedRanks();
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = options.engine.c_str();
  config.algorithm = options.algorithm.c_str();
  // A bad setting starts no process.
  const std::optional<Algorithm> forced = loadConfig(&config).algorithm;
  if (!options.algorithm.empty() && forced && needsSeveralHosts(*forced)) {
    fail(hcommInvalidArgument, "{} is for several hosts, but these ranks run on one",
         nameOf(*forced));
  }
  hcommUniqueId id;
  require(hcommGetUniqueId(&id));
  const auto beRank = [&](int rank) {
    hcommComm_t comm = nullptr;
    require(hcommCommInitRankConfig(&comm, ranks, id, rank, &config));
    const std::unique_ptr<hcommComm, decltype(&hcommCommDestroy)> owner(comm, hcommCommDestroy);
    const std::shared_ptr<api::Communicator> communicator = api::Communicators::share(comm);
    try {
      body(*communicator);
    } catch (...) {
      throw communicator->lane().health.stick(currentError());
    }
  };

  Children children;
  for (int rank = 0; rank < ranks; ++rank) {
    if (rank != shown) children.start([&] { beRank(rank); });
  }
  beRank(shown);
}

void require(hcommResult_t result) {
  if (result != hcommSuccess) throw Error(result, hcommGetLastError(nullptr));
}

}  // namespace hcomm::inspect
