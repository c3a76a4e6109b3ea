#include "arrivals.h"

#include <algorithm>

#include "progress.h"
#include "settings.h"

namespace hcomm::mpi {
namespace {

using Seconds = std::chrono::duration<double>;

// A larger call has more to gain from hcomm, and so is worth a longer wait.
constexpr Seconds kWaitPerByte{1e-9};

// After this a waiting rank lets MPI make progress. It yields only if MPI does so then: on a busy
// host, a yield would lose the core for a hundred times the longest wait.
constexpr Seconds kSpinTime{2e-6};

}  // namespace

Arrivals::Arrivals(MPI_Comm comm, int rank, int ranks)
    : counter_(SharedCounter::agreeOn(comm, rank)),
      ranks_(ranks),
      maxWait_(maxWaitSeconds().value_or(0)) {}

// The counter only grows. Each call has the values from `start` to `full`, and any higher one means
// that it was closed: had it been full, no rank would have gone on to the next call while another
// was still looking. The counter publishes nothing but itself, so every access is relaxed.
bool Arrivals::allArrive(size_t bytes, bool willing) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const uint64_t values = ranks_ + 1, offset = calls_++ * values;
  if (!counter_ || offset + values >= SharedCounter::kRange) return false;
  std::atomic<uint64_t>* const word = counter_->get();
  if (word == nullptr) return false;
  const uint64_t start = counter_->first() + offset, full = start + ranks_, closed = full + 1;

  uint64_t seen = start, counted = 0;
  do {
    if (seen >= closed) return false;
    counted = willing ? std::max(seen, start) + 1 : closed;
  } while (!word->compare_exchange_weak(seen, counted, kRelaxed));
  if (counted >= full) return willing;

  Progress progress;
  const auto arrived = std::chrono::steady_clock::now();
  const Seconds limit = maxWait_ + kWaitPerByte * bytes;
  while ((seen = word->load(kRelaxed)) < full) {
    const Seconds waited = std::chrono::steady_clock::now() - arrived;
    if (waited >= limit) {
      if (word->compare_exchange_weak(seen, closed, kRelaxed)) return false;
    } else if (waited >= kSpinTime) {
      progress.poll();
    }
  }
  return seen == full;
}

}  // namespace hcomm::mpi
