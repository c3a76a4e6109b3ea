// Memory registration: a rank publishes a token for each address range, and CCU kernels hold a
// reference to it while they access the range.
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
  explicit Tokens(const device::DeviceComm& devComm) : devComm_(devComm) {}

  // The same range gets the same token, which lasts until it has been released as often.
  uint64_t grant(std::span<const std::byte> range);
  // Both return once no mission of any rank is in the memory. The second is for a communicator that
  // has failed or is closing: it grants nothing more, and shuts out a peer that is frozen.
  void release(uint64_t token);
  void revokeAll();

 private:
  struct Granted {
    uint64_t holds = 0;
    bool free = true;  // False until the last reference has been dropped.
  };

  Port& port() const { return Port::of(*devComm_.segment, devComm_.segment->rank()); }
  TokenEntry& entry(size_t index) const { return port().tokens[index]; }
  void awaitRefs(size_t index) const;

  const device::DeviceComm& devComm_;
  std::mutex mutex_;
  std::vector<Granted> granted_;  // For the entries that have ever been used.
};

// The token references that one mission holds. An owner that revokes a token waits for them to be
// dropped, but only briefly if it is closing, so each transfer checks its token again.
class TokenRefs {
 public:
  struct TokenRef {
    bool isGranted() const { return entry->token.load() == token; }

    int rank;
    uint64_t token;
    const TokenEntry* entry;
    std::atomic<uint32_t>* refs;
    std::span<const std::byte> range;  // At the owner's addresses.
    std::byte* mapped;                 // Where it starts here, or null if it isn't mapped here.
    std::shared_ptr<const transport::Window> window;
  };

  explicit TokenRefs(const device::DeviceComm& devComm) : devComm_(devComm) {}
  TokenRefs(const TokenRefs&) = delete;
  TokenRefs& operator=(const TokenRefs&) = delete;
  ~TokenRefs() { leave(); }

  // Null unless `rank` has granted the token. The result lasts until the next call.
  const TokenRef* find(int rank, uint64_t token) {
    for (const TokenRef& ref : refs_) {
      if (ref.token == token && ref.rank == rank) return ref.isGranted() ? &ref : nullptr;
    }
    return enter(rank, token);
  }

  bool empty() const { return refs_.empty(); }
  bool areGranted() const { return std::ranges::all_of(refs_, &TokenRef::isGranted); }
  // Throws if the token has been revoked by an owner that may have stopped waiting.
  void requireOwnerOf(uint64_t token) const;
  // Drops every reference except those to `kept`. Returns false if a token was revoked meanwhile.
  bool leave(std::span<const uint64_t> kept = {});

 private:
  const TokenRef* enter(int rank, uint64_t token);

  const device::DeviceComm& devComm_;
  std::vector<TokenRef> refs_;
};

}  // namespace hcomm::ccu
