#include "transport/shm/windows.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/error.h"
#include "core/per_process.h"
#include "topology/memory.h"
#include "transport/sync/error_state.h"

namespace hcomm::transport {
namespace {

constexpr int kOffsetBits = 43;
constexpr uint64_t kMostBytes = uint64_t{1} << kOffsetBits;
constexpr uint64_t kMostRegistrations = uint64_t{1} << (64 - kOffsetBits);

// Each part is mapped from the huge page that it starts in, so that huge pages stay whole.
uint64_t skippedBy(const Windows::PartInfo& part) { return part.fileOffset % kHugePage; }

Error detached() {
  return Error::literal(hcommSystemError,
                        "a window's memory is no longer shared, because a stopped rank of another "
                        "communicator could still have written to it");
}

// The Windows of every communicator. Lock this mutex before any of theirs.
struct AllWindows {
  std::mutex mutex;
  std::set<const Windows*> members;
};

}  // namespace

Windows::Windows(ErrorState& errorState) : errorState_(errorState) {
  auto& all = perProcess<AllWindows>();
  const std::lock_guard guard(all.mutex);
  all.members.insert(this);
}

Windows::~Windows() {
  auto& all = perProcess<AllWindows>();
  const std::lock_guard guard(all.mutex);
  all.members.erase(this);
}

Windows::PartInfo Windows::describePart(std::span<const std::byte> own) {
  const auto allocation = Allocation::holding(own);
  if (!allocation) return {};
  return {toWord(own.data()) - toWord(allocation->bytes().data()), own.size(), 1};
}

uint64_t Windows::add(std::span<const std::byte> own, std::span<const PartInfo> partInfos,
                      const BootstrapInfo& info, BootstrapTimeout timeout) {
  const uint64_t number = registered_++;
  if (!std::ranges::all_of(partInfos, &PartInfo::shareable)) return number;

  uint64_t stride = 0;
  for (const PartInfo& part : partInfos) {
    stride = std::max(stride, roundUp(skippedBy(part) + part.bytes + 1, kHugePage));
  }
  if (number >= kMostRegistrations || stride * partInfos.size() > kMostBytes) {
    fail(hcommInvalidUsage,
         "a communicator can register {} windows, of up to {} bytes over all ranks",
         kMostRegistrations, kMostBytes);
  }
  auto window =
      std::make_shared<Window>(Window{.own = own, .allocation = Allocation::holding(own)});
  if (!window->allocation) {
    fail(hcommInvalidUsage, "memory was freed while it was being registered");
  }
  window->mapping = std::make_unique<Mapping>(partInfos.size(), stride);
  std::byte* const base = window->mapping->base();
  window->file = window->allocation->share();
  const int ownFile = window->file->get();

  Bootstrap::run(info, std::move(timeout), [&](Bootstrap& bootstrap) {
    for (int rank = 0; rank < info.ranks; ++rank) {
      const FileDescriptor received = bootstrap.broadcast(rank, ownFile);
      const PartInfo& part = partInfos[rank];
      window->mapping->append(rank == info.rank ? ownFile : received.get(),
                              part.fileOffset - skippedBy(part));
      window->parts.emplace_back(base + rank * stride + skippedBy(part), part.bytes);
    }
  });
  window->ownWindowOffset = number << kOffsetBits | (window->parts[info.rank].data() - base);
  const std::scoped_lock guard(perProcess<AllWindows>().mutex, mutex_);
  if (!window->allocation->isShared(*window->file)) throw detached();
  noteExposed(*window);
  windows_.emplace(number, std::move(window));
  return number;
}

void Windows::noteExposed(const Window& window) {
  std::erase_if(exposures_, [&](const Exposure& earlier) {
    return earlier.allocation.expired() || contains(window.own, earlier.range);
  });
  exposures_.push_back({window.allocation, window.file, window.own});
}

uint64_t Windows::addMirrored(uint64_t mostPartBytes, std::span<const uint64_t> usedBytes, int rank,
                              const BootstrapInfo& info, BootstrapTimeout timeout) {
  const uint64_t number = registered_++;
  const uint64_t stride = roundUp(mostPartBytes, kHugePage);
  auto window = std::make_shared<Window>();
  Bootstrap::run(info, std::move(timeout), [&](Bootstrap& bootstrap) {
    requireMemory(std::reduce(usedBytes.begin(), usedBytes.end()));
    window->mapping = std::make_unique<Mapping>(usedBytes.size(), stride);
    const FileDescriptor created =
        info.rank == 0 ? createSharedFile(usedBytes.size() * stride) : FileDescriptor();
    const FileDescriptor received = bootstrap.broadcast(0, created.get());
    const int file = info.rank == 0 ? created.get() : received.get();
    for (size_t part = 0; part < usedBytes.size(); ++part) {
      reservePages(file, part * stride, usedBytes[part]);
      window->mapping->append(file, part * stride);
      window->parts.emplace_back(window->mapping->base() + part * stride, mostPartBytes);
    }
  });
  window->own = window->parts[rank];
  const std::lock_guard guard(mutex_);
  windows_.emplace(number, std::move(window));
  return number;
}

void Windows::remove(uint64_t number) {
  const std::lock_guard guard(mutex_);
  windows_.erase(number);
}

void Windows::clear() {
  const std::lock_guard guard(mutex_);
  windows_.clear();
}

void Windows::detach() const {
  auto& all = perProcess<AllWindows>();
  const std::scoped_lock guard(all.mutex, mutex_);
  for (const Exposure& exposure : exposures_) {
    const auto allocation = exposure.allocation.lock();
    const auto file = exposure.file.lock();
    if (!allocation || !file) continue;
    for (const Windows* other : all.members) {
      if (other != this) other->failIfSharing(*file);
    }
    allocation->detach(*file, exposure.range);
  }
}

void Windows::failIfSharing(const FileDescriptor& file) const {
  const std::lock_guard guard(mutex_);
  for (const auto& [number, window] : windows_) {
    if (window->file.get() == &file) errorState_.setError(detached());
  }
}

std::shared_ptr<const Window> Windows::find(uint64_t number) const {
  const std::lock_guard guard(mutex_);
  const auto found = windows_.find(number);
  return found == windows_.end() ? nullptr : found->second;
}

std::optional<uint64_t> Windows::windowOffsetOf(std::span<const std::byte> buffer) const {
  const std::lock_guard guard(mutex_);
  for (const auto& [number, window] : windows_) {
    if (contains(window->own, buffer)) {
      return window->ownWindowOffset + (buffer.data() - window->own.data());
    }
  }
  return std::nullopt;
}

std::optional<Windows::Located> Windows::tryLocate(uint64_t windowOffset) const {
  std::shared_ptr<const Window> window = find(windowOffset >> kOffsetBits);
  if (!window) return std::nullopt;
  const uint64_t offset = windowOffset % kMostBytes;
  return Located{window->mapping->base() + offset,
                 window->parts.at(offset / window->mapping->stride()), std::move(window)};
}

Windows::Located Windows::locate(uint64_t windowOffset) const {
  if (auto located = tryLocate(windowOffset)) return *std::move(located);
  fail(hcommInvalidUsage, "a peer's buffer lies in a window that this rank has deregistered");
}

std::optional<int> Windows::ownerOf(const void* address) const {
  const std::lock_guard guard(mutex_);
  for (const auto& [number, window] : windows_) {
    const uint64_t part =
        (toWord(address) - toWord(window->mapping->base())) / window->mapping->stride();
    if (part < window->parts.size()) return static_cast<int>(part);
  }
  return std::nullopt;
}

}  // namespace hcomm::transport
