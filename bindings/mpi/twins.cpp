#include "twins.h"

#include <list>
#include <mutex>

#include "founding.h"
#include "report.h"

namespace hcomm::mpi {
namespace {

// Each holds a descriptor and megabytes, and MPI lets a program have thousands of communicators.
constexpr size_t kMostTwins = 64;

// Owns the Twins. It is never destroyed, because programs call MPI from atexit too.
class Keeper {
 public:
  static Keeper& instance() {
    static Keeper& keeper = *new Keeper;
    return keeper;
  }

  Twin* found(MPI_Comm comm) {
    std::unique_ptr<Twin> twin = foundTwin(comm, hasRoom());
    if (!twin) return nullptr;
    countCommunicator(Event::kMade);
    const std::lock_guard guard(mutex_);
    return twins_.emplace_back(std::move(twin)).get();
  }

  void destroy(const Twin* twin) {
    if (twin == nullptr) return;
    countCommunicator(Event::kFreed);
    const std::lock_guard guard(mutex_);
    twins_.remove_if([&](const auto& each) { return each.get() == twin; });
  }

  void destroyAll() {
    const std::lock_guard guard(mutex_);
    twins_.clear();
  }

 private:
  bool hasRoom() {
    const std::lock_guard guard(mutex_);
    return twins_.size() < kMostTwins;
  }

  std::mutex mutex_;
  std::list<std::unique_ptr<Twin>> twins_;
};

// MPI_COMM_WORLD's answer is no attribute, which spares the commonest calls a search. The program
// orders its collectives on a communicator, and with them the uses of this.
constinit std::optional<Twin*> worldTwin;

constinit thread_local const Parting* innermostParting = nullptr;

// The attribute is the Twin, or null for a communicator that is left to MPI. A duplicate doesn't
// inherit it, because threads may use the two at once.
int twinKey() {
  static const int key = [] {
    const auto destroy = [](MPI_Comm, int, void* twin, void*) {
      Keeper::instance().destroy(static_cast<Twin*>(twin));
      return MPI_SUCCESS;
    };
    int made = MPI_KEYVAL_INVALID;
    require(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &made, nullptr));
    return made;
  }();
  return key;
}

}  // namespace

Twin* twinOf(MPI_Comm comm) {
  if (comm == MPI_COMM_WORLD) {
    if (!worldTwin) worldTwin = Keeper::instance().found(comm);
    return *worldTwin;
  }
  if (comm == MPI_COMM_NULL || comm == MPI_COMM_SELF || Parting::includes(comm)) return nullptr;
  void* twin = nullptr;
  int known = 0;
  require(PMPI_Comm_get_attr(comm, twinKey(), &twin, &known));
  if (known == 0) {
    twin = Keeper::instance().found(comm);
    require(PMPI_Comm_set_attr(comm, twinKey(), twin));
  }
  return static_cast<Twin*>(twin);
}

Parting::Parting(const MPI_Comm* comm)
    : comm_(comm == nullptr ? MPI_COMM_NULL : *comm), outer_(innermostParting) {
  innermostParting = this;
}

Parting::~Parting() { innermostParting = outer_; }

bool Parting::includes(MPI_Comm comm) {
  const Parting* each = innermostParting;
  while (each != nullptr && each->comm_ != comm) each = each->outer_;
  return each != nullptr;
}

int finalize() {
  int running = 0, over = 0, rank = 0;
  PMPI_Initialized(&running);
  PMPI_Finalized(&over);
  if (running == 0 || over != 0) return PMPI_Finalize();
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int result = PMPI_Finalize();
  worldTwin = nullptr;
  Keeper::instance().destroyAll();
  printReport(rank);
  return result;
}

}  // namespace hcomm::mpi
