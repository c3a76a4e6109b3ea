#include "shared_counter.h"

#include <sys/shm.h>
#include <sys/stat.h>

#include <mutex>
#include <optional>
#include <vector>

#include "agreement.h"

namespace hcomm::mpi {
namespace {

constexpr int kSlots = 4096;

struct alignas(64) Slot {
  std::atomic<uint64_t> counter;
};

std::optional<uint64_t> ipcNamespace() {
  struct stat status {};
  if (stat("/proc/thread-self/ns/ipc", &status) != 0) return std::nullopt;
  return status.st_ino;
}

void* attachSegment(int segment) {
  void* const start = shmat(segment, nullptr, 0);
  return reinterpret_cast<intptr_t>(start) == -1 ? nullptr : start;
}

// This process's table. It is never destroyed, because programs call MPI from atexit too.
class Lender {
 public:
  static Lender& instance() {
    static Lender& lender = *new Lender;
    return lender;
  }

  std::optional<SharedCounter::Loan> lend() {
    const std::lock_guard guard(mutex_);
    if (free_.empty()) return std::nullopt;
    const SharedCounter::Loan loan = free_.back();
    free_.pop_back();
    return loan;
  }

  void takeBack(SharedCounter::Loan loan) {
    const std::lock_guard guard(mutex_);
    loan.first += SharedCounter::kRange;
    if (loan.first != 0) free_.push_back(loan);  // A slot's ranges run out in the end.
  }

 private:
  Lender() {
    free_.reserve(kSlots);
    const std::optional<uint64_t> ipc = ipcNamespace();
    const int segment = ipc ? shmget(IPC_PRIVATE, sizeof(Slot[kSlots]), S_IRUSR | S_IWUSR) : -1;
    if (!ipc || segment < 0) return;
    const bool held = attachSegment(segment) != nullptr;
    shmctl(segment, IPC_RMID, nullptr);  // Linux still lets the peers attach.
    for (int slot = 0; held && slot < kSlots; ++slot) free_.push_back({*ipc, 0, segment, slot});
  }

  std::mutex mutex_;
  std::vector<SharedCounter::Loan> free_;
};

}  // namespace

std::unique_ptr<SharedCounter> SharedCounter::agreeOn(MPI_Comm comm, int rank) {
  static const std::optional<uint64_t> host = hostKey();
  std::optional<Loan> own;
  std::optional<uint64_t> key;
  if (rank != 0) {
    key = ipcNamespace();
  } else if ((own = Lender::instance().lend())) {
    key = own->ipcNamespace;
  }
  key = key && host ? std::optional(*key ^ *host) : std::nullopt;
  const std::optional<Loan> loan = broadcastIfKeysMatch(comm, rank, key, own.value_or(Loan{}));
  if (loan) return std::make_unique<SharedCounter>(*loan, rank == 0);
  if (own) Lender::instance().takeBack(*own);
  return nullptr;
}

SharedCounter::~SharedCounter() {
  if (table_ != nullptr) shmdt(table_);
  if (lender_) Lender::instance().takeBack(loan_);
}

std::atomic<uint64_t>* SharedCounter::get() {
  // In another namespace, the same number would name someone else's segment.
  if (table_ == nullptr && ipcNamespace() == loan_.ipcNamespace) {
    table_ = attachSegment(loan_.segment);
  }
  return table_ == nullptr ? nullptr : &static_cast<Slot*>(table_)[loan_.slot].counter;
}

}  // namespace hcomm::mpi
