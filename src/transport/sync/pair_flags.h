// The flags of paired Plans, which only two ranks take part in. Every engine posts and awaits
// through this.
#pragma once

#include <functional>
#include <span>

#include "transport/sync/wait_timer.h"

namespace hcomm::transport {

// One thread uses it at a time, for one call at a time.
class Notices {
 public:
  // Why a peer that is alive and well will still never post, if that is so.
  using Hindrance = std::function<std::optional<Error>(int peer)>;

  Notices(const Segment& segment, const Health& health, std::span<std::byte> window,
          Hindrance hindrance);

  std::span<std::byte> window() const { return window_; }

  // A count that the call will need from a peer, at an offset in the window.
  struct Debt {
    int peer;
    uint64_t notice, count;
  };

  // Begins the next call. `members` is a fingerprint of who takes part.
  void open(Signature signature, uint64_t members = 0) {
    signature_ = signature;
    members_ = members;
    debts_.clear();
  }
  // So that one peer's death is noticed while another is awaited.
  void expect(const Debt& debt) { debts_.push_back(debt); }

  // If it is on another host, the posts from now on go there too.
  void alsoPostTo(int peer) {
    distant_ = segment_.isDistant(peer) ? std::optional(peer) : std::nullopt;
  }

  void post(std::byte* at, uint64_t count) {
    health_.require();  // A long call whose peers keep pace would otherwise miss an abort.
    auto& notice = *reinterpret_cast<Notice*>(at);
    notice.signature.store(signature_.word(), std::memory_order_relaxed);
    notice.members.store(members_, std::memory_order_relaxed);
    notice.count.store(count, std::memory_order_release);
    bell_.ring(stall_.style);
    if (distant_) [[unlikely]] {
      forward(notice);
    }
  }

  // Whether the notice has reached `count`. Throws if `peer` made a different call.
  bool reached(int peer, const std::byte* at, uint64_t count) {
    const auto& notice = *reinterpret_cast<const Notice*>(at);
    health_.require();
    const uint64_t seen = notice.count.load(std::memory_order_acquire);
    if (isShort(seen, count)) {
      if (segment_.isDistant(peer)) drive();
      awaited_ = peer;
      stall_.flag = &notice.count;
      stall_.seen = seen;
      stall_.bell = &segment_.member(peer).bell;
      return false;
    }
    const Signature theirs(notice.signature.load(std::memory_order_relaxed));
    if (theirs != signature_ || notice.members.load(std::memory_order_relaxed) != members_)
        [[unlikely]] {
      failMismatch(peer, theirs);
    }
    ++waitsEnded_;
    return true;
  }

  // While reached() is false: what it is waiting for, and a check that throws if it is in vain.
  const Stall& stall() const { return stall_; }
  void inspect();

 private:
  // The count publishes the other two. They are atomic because a call that posts several times
  // stores them again, unchanged, while its peer may be reading them.
  struct Notice {
    Flag count;
    std::atomic<uint64_t> signature, members;
  };
  static_assert(sizeof(Notice) == plan::kNoticeBytes);

  static bool isShort(uint64_t seen, uint64_t count) {
    return static_cast<int64_t>(seen - count) < 0;
  }
  void forward(const Notice& notice) const;
  void drive();
  std::vector<int> debtors() const;
  [[noreturn]] void failMismatch(int peer, Signature theirs) const;

  const Segment& segment_;
  const Health& health_;
  const std::span<std::byte> window_;
  const Hindrance hindrance_;
  Bell& bell_;
  Signature signature_;
  uint64_t members_ = 0;
  std::vector<Debt> debts_;
  std::optional<int> distant_;
  uint64_t waitsEnded_ = 0;
  int awaited_ = 0;
  Stall stall_;
  WaitTimer timer_{segment_, health_};
};

}  // namespace hcomm::transport
