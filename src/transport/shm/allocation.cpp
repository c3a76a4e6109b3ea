#include "transport/shm/allocation.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <map>

#include "core/error.h"
#include "core/per_process.h"
#include "topology/memory.h"

namespace hcomm::transport {
namespace {

struct Allocations {
  std::mutex mutex;
  std::map<const void*, std::shared_ptr<Allocation>> byStart;
};

std::shared_ptr<const FileDescriptor> createReservedFile(uint64_t bytes) {
  auto file = std::make_shared<const FileDescriptor>(createSharedFile(bytes));
  reservePages(file->get(), 0, bytes);
  return file;
}

// Makes the kernel copy a page of a private mapping, without disturbing threads that write to it.
void copyOnWrite(const std::byte* byte) {
  const std::atomic_ref cell(*reinterpret_cast<uint8_t*>(const_cast<std::byte*>(byte)));
  for (uint8_t value = 0; !cell.compare_exchange_weak(value, value, std::memory_order_relaxed);) {
  }
}

}  // namespace

Allocation::Allocation(uint64_t bytes) : file_(createReservedFile(bytes)), mapping_(1, bytes) {
  mapping_.append(file_->get(), 0);
}

std::shared_ptr<const FileDescriptor> Allocation::share() {
  const std::lock_guard guard(mutex_);
  if (!detached_) return file_;
  const uint64_t size = bytes().size();
  requireMemory(size);
  std::shared_ptr<const FileDescriptor> file = createReservedFile(size);
  Mapping copy(1, size);
  copy.append(file->get(), 0);
  std::memcpy(copy.base(), mapping_.base(), size);
  mapping_.replace(file->get(), MAP_SHARED);
  detached_ = false;
  return file_ = std::move(file);
}

bool Allocation::isShared(const FileDescriptor& file) const {
  const std::lock_guard guard(mutex_);
  return file_.get() == &file && !detached_;
}

// A page of a private mapping shows the file until it is first written.
void Allocation::detach(const FileDescriptor& file, std::span<const std::byte> range) {
  const std::lock_guard guard(mutex_);
  if (file_.get() != &file) return;  // It has moved out of that one already.
  if (!detached_) mapping_.replace(file_->get(), MAP_PRIVATE | MAP_NORESERVE);
  detached_ = true;
  const uint64_t end = toWord(range.data()) + range.size();
  for (uint64_t at = toWord(range.data()); at < end; at = roundUp(at + 1, pageBytes())) {
    copyOnWrite(toPointer<const std::byte>(at));
  }
}

void* Allocation::allocate(uint64_t bytes) {
  requireMemory(bytes);
  auto allocation = std::make_shared<Allocation>(roundUp(bytes, pageBytes()));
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

std::shared_ptr<Allocation> Allocation::holding(std::span<const std::byte> range) {
  auto& all = perProcess<Allocations>();
  const std::lock_guard guard(all.mutex);
  const auto after = all.byStart.upper_bound(range.data());
  if (after == all.byStart.begin()) return nullptr;
  const auto& allocation = std::prev(after)->second;
  return contains(allocation->bytes(), range) ? allocation : nullptr;
}

}  // namespace hcomm::transport
