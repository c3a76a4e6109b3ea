#include "comm_state.h"

#include <atomic>

#include "comm_create.h"
#include "report.h"

namespace hcomm::mpi {
namespace {

// Each holds a descriptor and megabytes, and MPI lets a program have thousands of communicators.
constexpr int kMostTwins = 64;

constinit std::atomic<int> liveTwins = 0;  // Relaxed: it orders nothing.

}  // namespace

CommState::~CommState() {
  if (!hasTwin()) return;
  liveTwins.fetch_sub(1, std::memory_order_relaxed);
  if (twin_->hasFailed()) arrivals_.keepCounterOutOfUse();
}

void CommState::decide() {
  twin_ = foundTwin(comm_, rank_, ranks_, liveTwins.load(std::memory_order_relaxed) < kMostTwins);
  decided_ = true;
  if (!hasTwin()) return;
  liveTwins.fetch_add(1, std::memory_order_relaxed);
  countCommunicator(Event::kMade);
}

// A rank gets through a call in hcomm only if all have entered it, as Arrivals requires. One whose
// call failed can't know that, and so stops asking.
Twin* CommState::twinIfAllArrive(size_t bytes, bool willing) {
  if (decided_ && (!hasTwin() || twin_->hasFailed())) return nullptr;
  return arrivals_.allArrive(bytes, willing) ? twin() : nullptr;
}

}  // namespace hcomm::mpi
