// A communicator's symmetric windows: rank r's part of one lies at `base + r * stride` everywhere.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "transport/bootstrap/bootstrap.h"
#include "transport/shm/allocation.h"

namespace hcomm::transport {

class ErrorState;

// It stays mapped for as long as it is held.
struct Window {
  std::span<const std::byte> own;  // At the user's address.
  uint64_t ownWindowOffset = 0;
  std::shared_ptr<Allocation> allocation;
  std::shared_ptr<const FileDescriptor> file;  // Through which the peers reach the allocation.
  std::unique_ptr<Mapping> mapping;
  std::vector<std::span<std::byte>> parts;  // What each rank registered, as it is mapped here.
};

// A window offset identifies a byte of a window to every rank: the window's number in the high
// bits, and the offset from its base in the rest. Any thread may look things up.
class Windows {
 public:
  // What one rank registers. The ranks must all-gather these before they call add().
  struct PartInfo {
    uint64_t fileOffset = 0;
    uint64_t bytes = 0;
    uint64_t shareable = 0;
  };

  struct Located {
    std::byte* address;
    std::span<std::byte> part;
    std::shared_ptr<const Window> window;
  };

  explicit Windows(ErrorState& errorState);
  ~Windows();

  static PartInfo describePart(std::span<const std::byte> own);

  // Collective. Returns the window's number, which is the same on every rank. Unless every rank's
  // memory is shareable, nothing is mapped and the number is never found.
  uint64_t add(std::span<const std::byte> own, std::span<const PartInfo> partInfos,
               const BootstrapInfo& info, BootstrapTimeout timeout);
  // Collective among one host's ranks, as given by `info`. The window is one sparse file, with a
  // part for each rank of the communicator. This rank allocates pages for `usedBytes` of each.
  uint64_t addMirrored(uint64_t mostPartBytes, std::span<const uint64_t> usedBytes, int rank,
                       const BootstrapInfo& info, BootstrapTimeout timeout);
  void remove(uint64_t number);
  void clear();

  // Takes this rank's memory out of every window that it has had, so that the peers' writes no
  // longer reach it. Other communicators with windows in the same allocations fail, as theirs stop
  // working too.
  void detach() const;

  std::shared_ptr<const Window> find(uint64_t number) const;
  std::optional<uint64_t> windowOffsetOf(std::span<const std::byte> buffer) const;
  std::optional<Located> tryLocate(uint64_t windowOffset) const;
  Located locate(uint64_t windowOffset) const;
  // Whose part of a window is mapped at `address`.
  std::optional<int> ownerOf(const void* address) const;

 private:
  // Memory of this rank that the peers have mapped. They may keep it after this rank deregisters.
  struct Exposure {
    std::weak_ptr<Allocation> allocation;
    std::weak_ptr<const FileDescriptor> file;
    std::span<const std::byte> range;
  };

  void noteExposed(const Window& window);
  void failIfSharing(const FileDescriptor& file) const;

  ErrorState& errorState_;
  mutable std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<const Window>> windows_;
  std::vector<Exposure> exposures_;
  uint64_t registered_ = 0;
};

}  // namespace hcomm::transport
