#include "comm_registry.h"

#include <memory>
#include <mutex>
#include <unordered_map>

#include "keyval.h"
#include "report.h"

namespace hcomm::mpi {
namespace {

// Owns the states. It is never destroyed, because programs call MPI from atexit too.
class StateRegistry {
 public:
  static StateRegistry& instance() {
    static StateRegistry& registry = *new StateRegistry;
    return registry;
  }

  CommState* create(MPI_Comm comm) {
    int joinsTwoGroups = 0, rank = 0, ranks = 0;
    require(PMPI_Comm_test_inter(comm, &joinsTwoGroups));
    require(PMPI_Comm_rank(comm, &rank));
    require(PMPI_Comm_size(comm, &ranks));
    if (joinsTwoGroups != 0 || ranks == 1 || ranks > HCOMM_MAX_RANKS) return nullptr;
    auto owned = std::make_unique<CommState>(comm, rank, ranks);
    CommState* const state = owned.get();
    const std::lock_guard guard(mutex_);
    states_.emplace(state, std::move(owned));
    return state;
  }

  void destroy(const CommState* state) {
    const std::lock_guard guard(mutex_);
    states_.erase(state);
  }

  void destroyAll() {
    const std::lock_guard guard(mutex_);
    states_.clear();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const CommState*, std::unique_ptr<CommState>> states_;
};

// MPI_COMM_WORLD's state is kept here instead of in an attribute, so the commonest calls need no
// lookup. It needs no lock, because the program must order its collectives on a communicator.
constinit std::optional<CommState*> worldState;

constinit thread_local const FreeGuard* innermostGuard = nullptr;

// The attribute is the state, or null for a communicator that can have no ShadowComm. A duplicate
// doesn't inherit it, because threads may use the two at once.
constinit Keyval stateKey([](int* key) {
  const auto destroy = [](MPI_Comm, int, void* attribute, void*) {
    const auto* const state = static_cast<CommState*>(attribute);
    if (state != nullptr && state->hasShadow()) countCommunicator(Event::kFreed);
    StateRegistry::instance().destroy(state);
    return MPI_SUCCESS;
  };
  return PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, key, nullptr);
});

// Nothing if the layer has yet to see the communicator.
std::optional<CommState*> lookUp(MPI_Comm comm) {
  if (comm == MPI_COMM_WORLD) return worldState;
  if (comm == MPI_COMM_NULL || comm == MPI_COMM_SELF || FreeGuard::includes(comm)) return nullptr;
  void* state = nullptr;
  int known = 0;
  require(PMPI_Comm_get_attr(comm, stateKey.get(), &state, &known));
  if (known == 0) return std::nullopt;
  return static_cast<CommState*>(state);
}

}  // namespace

CommState* stateOf(MPI_Comm comm) {
  if (const std::optional<CommState*> known = lookUp(comm)) return *known;
  CommState* const state = StateRegistry::instance().create(comm);
  if (comm == MPI_COMM_WORLD) {
    worldState = state;
  } else {
    require(PMPI_Comm_set_attr(comm, stateKey.get(), state));
  }
  return state;
}

ShadowComm* shadowOf(MPI_Comm comm) {
  CommState* const state = stateOf(comm);
  return state == nullptr ? nullptr : state->shadow();
}

CommState* existingStateOf(MPI_Comm comm) { return lookUp(comm).value_or(nullptr); }

void destroyWorldState() {
  StateRegistry::instance().destroy(worldState.value_or(nullptr));
  worldState = nullptr;
}

void destroyAllStates() {
  StateRegistry::instance().destroyAll();
  stateKey.forget();
}

FreeGuard::FreeGuard(const MPI_Comm* comm)
    : comm_(comm == nullptr ? MPI_COMM_NULL : *comm), outer_(innermostGuard) {
  innermostGuard = this;
}

FreeGuard::~FreeGuard() { innermostGuard = outer_; }

bool FreeGuard::includes(MPI_Comm comm) {
  const FreeGuard* each = innermostGuard;
  while (each != nullptr && each->comm_ != comm) each = each->outer_;
  return each != nullptr;
}

}  // namespace hcomm::mpi
