#include "comm_state.h"

#include <atomic>

#include "comm_create.h"
#include "report.h"

namespace hcomm::mpi {
namespace {

// Each ShadowComm holds a descriptor and megabytes of memory, and MPI lets a program have thousands
// of communicators.
constexpr int kMostShadows = 64;

constinit std::atomic<int> liveShadows = 0;  // Relaxed: it orders nothing.

}  // namespace

CommState::~CommState() {
  if (!hasShadow()) return;
  liveShadows.fetch_sub(1, std::memory_order_relaxed);
  if (shadow_->hasFailed()) arrivals_.keepCounterOutOfUse();
}

void CommState::decide() {
  shadow_ = createShadowComm(comm_, rank_, ranks_,
                             liveShadows.load(std::memory_order_relaxed) < kMostShadows);
  decided_ = true;
  if (!hasShadow()) return;
  liveShadows.fetch_add(1, std::memory_order_relaxed);
  countCommunicator(Event::kMade);
}

// A rank gets through a call in hcomm only if all have entered it, as Arrivals requires. One whose
// call failed can't know that, and so stops asking.
ShadowComm* CommState::shadowIfAllArrive(size_t bytes, bool willing) {
  if (decided_ && (!hasShadow() || shadow_->hasFailed())) return nullptr;
  return arrivals_.allArrive(bytes, willing) ? shadow() : nullptr;
}

}  // namespace hcomm::mpi
