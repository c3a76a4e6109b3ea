// Tokens: a rank grants ranges of its memory in its port, and missions visit them.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/ccu/port.h"
#include "device/device_comm.h"

namespace hcomm::ccu {

// The owner's side. Any thread may call any of it.
class Tokens {
 public:
  explicit Tokens(const device::Lane& lane) : lane_(lane) {}

  // The same range gets the same token, which lasts until it has been released as often.
  uint64_t grant(std::span<const std::byte> range);
  // Both return once no mission of any rank is in the memory. The second is for a communicator that
  // has failed or is closing: it grants nothing more, and shuts out a peer that is frozen.
  void release(uint64_t token);
  void revokeAll();

 private:
  struct Granted {
    uint64_t holds = 0;
    bool free = true;  // False until the last visitor has left.
  };

  Port& port() const { return Port::of(*lane_.segment, lane_.segment->rank()); }
  TokenEntry& entry(size_t index) const { return port().tokens[index]; }
  void awaitVisitors(size_t index) const;

  const device::Lane& lane_;
  std::mutex mutex_;
  std::vector<Granted> granted_;  // For the entries that have ever been used.
};

// The tokens that one mission is using. An owner that takes a token back waits for the visit to
// end, but not for long if it is closing. So each transfer looks at its token again.
class Visits {
 public:
  struct Visit {
    bool isGranted() const { return entry->token.load() == token; }

    int rank;
    uint64_t token;
    const TokenEntry* entry;
    std::atomic<uint32_t>* visitors;
    std::span<const std::byte> range;  // At the owner's addresses.
    std::byte* mapped;                 // Where it starts here, or null if it isn't mapped here.
    std::shared_ptr<const transport::Window> window;
  };

  explicit Visits(const device::Lane& lane) : lane_(lane) {}
  Visits(const Visits&) = delete;
  Visits& operator=(const Visits&) = delete;
  ~Visits() { leave(); }

  // Null unless `rank` has granted the token. The result lasts until the next call.
  const Visit* find(int rank, uint64_t token) {
    for (const Visit& visit : visits_) {
      if (visit.token == token && visit.rank == rank) return visit.isGranted() ? &visit : nullptr;
    }
    return enter(rank, token);
  }

  bool empty() const { return visits_.empty(); }
  bool areGranted() const { return std::ranges::all_of(visits_, &Visit::isGranted); }
  // Throws if the token has been taken back by an owner that may have stopped waiting.
  void requireOwnerOf(uint64_t token) const;
  // Ends all but those to `kept`. Returns false if an owner has taken a token back meanwhile.
  bool leave(std::span<const uint64_t> kept = {});

 private:
  const Visit* enter(int rank, uint64_t token);

  const device::Lane& lane_;
  std::vector<Visit> visits_;
};

}  // namespace hcomm::ccu
