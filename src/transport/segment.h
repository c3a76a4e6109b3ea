// One rank's mapping of its communicator's shared segment, and what the ranks agreed on making it.
#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <vector>

#include "core/config.h"
#include "transport/bootstrap.h"
#include "transport/layout.h"
#include "transport/presence.h"
#include "transport/shared_memory.h"

namespace hcomm::transport {

// The same on every rank.
struct Terms {
  EngineKind engine = EngineKind::kAuto;  // The lowest that any rank asked for.
  uint64_t privateCacheBytes = 0;
  uint64_t sharedCacheBytes = 0;
  WaitStyle style;
  bool singleCopy = false;  // Every rank can read every other's private memory.
  bool singleCopyPays = false;
};

class Segment {
 public:
  // Returns once every rank has mapped it.
  static std::unique_ptr<Segment> join(const Seat& seat, const Config& config, Patience patience);

  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() { leave(); }

  const Seat& seat() const { return seat_; }
  int rank() const { return seat_.rank; }
  int ranks() const { return seat_.ranks; }
  const Terms& terms() const { return terms_; }
  const Layout& layout() const { return layout_; }

  template <class T = std::byte>
  T* at(uint64_t offset) const {
    return reinterpret_cast<T*>(mapping_.base() + offset);
  }
  Control& control() const { return *at<Control>(Layout::kControl); }
  Member& member(int rank) const { return *at<Member>(Layout::member(rank)); }

  std::string recentCalls(int rank, size_t most = 3) const {
    return member(rank).recorder.describe(rank, most);
  }

  // Gives pages to a range, before this rank first writes there.
  void reserve(uint64_t offset, uint64_t bytes) const;

  void leave() const;
  bool hasLeft(int peer) const { return member(peer).left.load(std::memory_order_acquire); }
  bool hasDied(int peer) const { return !presence_.processOf(peer) && !hasLeft(peer); }

  pid_t processOf(int peer) const { return processes_[peer]; }

  // Copies from the private memory of `peer`, which terms().singleCopy must allow.
  void readPeer(int peer, std::byte* to, uint64_t from, uint64_t bytes) const;

 private:
  Segment(const Seat& seat, const Layout& layout, FileDescriptor file);
  void agreeOnAbilities(Bootstrap& bootstrap);

  Seat seat_;
  Terms terms_;
  Layout layout_;
  Presence presence_;
  Mapping mapping_;
  std::vector<pid_t> processes_;
};

}  // namespace hcomm::transport
