// Enforces the communicator's topology on one rank: refuses an access across a missing link, and
// counts the bytes that cross the others. It checks addresses, so it need not trust a Plan.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "plan/signature.h"
#include "topology/topology.h"
#include "transport/shm/segment.h"
#include "transport/shm/windows.h"

namespace hcomm::transport {

// Any thread may use it, once enforce() has been called or never will be.
class LinkChecker {
 public:
  LinkChecker(const Segment& segment, const Windows& windows)
      : segment_(segment), windows_(windows), topology_(Topology::complete(segment.ranks())) {}

  // Once the ranks have set the communicator up, and before any call.
  void enforce(const Topology& topology);
  bool enforced() const { return enforced_; }
  const Topology& topology() const { return topology_; }
  bool complete() const { return !missing_; }

  // Without a link to the peer, or to the owner of the memory, these are InvalidUsage.
  void require(int peer) const {
    if (!topology_.reaches(segment_.rank(), peer)) [[unlikely]] {
      refuse(peer);
    }
  }
  void require(const void* address) const { require(ownerOf(address)); }
  // For a call that needs every link, this rank's or not.
  void requireAll(Signature signature) const {
    if (missing_) [[unlikely]] {
      refuse(signature);
    }
  }

  // Like require(), but also counts the bytes. Call it only if enforced() is true.
  void countAccess(int peer, uint64_t bytes);
  void countAccess(const void* address, uint64_t bytes) {
    if (bytes != 0) countAccess(ownerOf(address), bytes);
  }
  uint64_t bytesExchanged(int peer) const { return carried_[peer].load(std::memory_order_relaxed); }

 private:
  int ownerOf(const void* address) const;
  [[noreturn]] void refuse(int peer) const;
  [[noreturn]] void refuse(Signature signature) const;

  const Segment& segment_;
  const Windows& windows_;
  Topology topology_;
  bool enforced_ = false;
  std::optional<std::pair<int, int>> missing_;  // The first pair without a link.
  std::vector<std::atomic<uint64_t>> carried_;  // Relaxed: they publish nothing.
};

}  // namespace hcomm::transport
