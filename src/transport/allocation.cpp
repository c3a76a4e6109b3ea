#include "transport/allocation.h"

#include <sys/mman.h>

#include <map>
#include <mutex>

#include "core/error.h"
#include "core/per_process.h"
#include "transport/host.h"

namespace hcomm::transport {
namespace {

struct Allocations {
  std::mutex mutex;
  std::map<const void*, std::shared_ptr<const Allocation>> byStart;
};

}  // namespace

Allocation::Allocation(uint64_t bytes) : file_(createSharedFile(bytes)), mapping_(1, bytes) {
  reservePages(file(), 0, bytes);
  mapping_.append(file(), 0);
}

void* Allocation::allocate(uint64_t bytes) {
  requireMemory(bytes);
  auto allocation = std::make_shared<const Allocation>(roundUp(bytes, pageBytes()));
  void* start = allocation->bytes().data();
  auto& all = perProcess<Allocations>();
  const std::lock_guard guard(all.mutex);
  all.byStart.emplace(start, std::move(allocation));
  return start;
}

void Allocation::release(void* start) {
  auto& all = perProcess<Allocations>();
  const std::lock_guard guard(all.mutex);
  if (all.byStart.erase(start) == 0) {
    fail(hcommInvalidArgument,
         "{} did not come from this process's hcommMemAlloc, or is already freed", start);
  }
}

std::shared_ptr<const Allocation> Allocation::holding(std::span<const std::byte> range) {
  auto& all = perProcess<Allocations>();
  const std::lock_guard guard(all.mutex);
  const auto after = all.byStart.upper_bound(range.data());
  if (after == all.byStart.begin()) return nullptr;
  const auto& allocation = std::prev(after)->second;
  return contains(allocation->bytes(), range) ? allocation : nullptr;
}

}  // namespace hcomm::transport
