#include "device/ccu/tokens.h"

#include <algorithm>

#include "core/random.h"
#include "device/ccu/errors.h"

namespace hcomm::ccu {
namespace {

// Between the tag and the entry's index, it is random, so that a stale token matches no later one.
uint64_t newToken(size_t index) {
  uint64_t random = 0;
  fillRandom(std::as_writable_bytes(std::span(&random, 1)));
  return kTokenTag.pack(kTagOfTokens) | (random & ~kTokenTag.mask()) / kMostTokens * kMostTokens |
         index;
}

}  // namespace

uint64_t Tokens::grant(std::span<const std::byte> range) {
  const uint64_t place = lane_.windows.placeOf(range).value_or(TokenEntry::kNoPlace);
  const std::lock_guard guard(mutex_);
  lane_.health.require();  // Under the lock, for the sake of revokeAll().
  for (size_t index = 0; index < granted_.size(); ++index) {
    const TokenEntry& same = entry(index);
    if (granted_[index].holds != 0 && same.start == toWord(range.data()) &&
        same.bytes == range.size() && same.place == place) {
      ++granted_[index].holds;
      return same.token.load(std::memory_order_relaxed);
    }
  }

  const size_t index = std::ranges::find(granted_, true, &Granted::free) - granted_.begin();
  if (index == kMostTokens) {
    refuse(HCOMM_CCU_E_UNAVAIL, "a rank can hold {} tokens; release some", kMostTokens);
  }
  if (granted_.empty()) Port::reserve(*lane_.segment, lane_.segment->rank());
  const uint64_t token = newToken(index);
  granted_.resize(std::max(granted_.size(), index + 1));
  granted_[index] = {.holds = 1, .free = false};
  TokenEntry& fresh = entry(index);
  fresh.start = toWord(range.data());
  fresh.bytes = range.size();
  fresh.place = place;
  fresh.token.store(token);
  return token;
}

void Tokens::release(uint64_t token) {
  const size_t index = token % kMostTokens;
  std::unique_lock lock(mutex_);
  lane_.health.require();
  if (index >= granted_.size() || granted_[index].holds == 0 || entry(index).token != token) {
    refuse(HCOMM_CCU_E_NOT_FOUND, "the token has been released, or is not this communicator's");
  }
  if (--granted_[index].holds != 0) return;
  entry(index).token.store(0);
  lock.unlock();
  awaitVisitors(index);
  lock.lock();
  granted_[index].free = true;
}

void Tokens::awaitVisitors(size_t index) const {
  const transport::Segment& segment = *lane_.segment;
  const std::vector<int> peers = segment.allRanks();
  const auto describeTimeout = [&](double seconds) {
    return fmt::format("rank {} waited {} s (HCOMM_TIMEOUT) for a CCU kernel to leave its memory",
                       segment.rank(), seconds);
  };
  // A peer's failure is no reason to stop: that may be the visitor, on its way out.
  const auto findError = [&] {
    lane_.health.require();
    return port().otherVisitors[index].load() != 0 ? lane_.health.death(peers) : std::nullopt;
  };
  const auto isStillBlocked = [&] { return port().isVisited(index); };
  transport::WaitTimer timer(segment, lane_.health);
  for (transport::Waiter waiter; isStillBlocked();) {
    if (!waiter.pause(transport::kLocalStall)) continue;
    timer.check({0, peers, isStillBlocked, describeTimeout, findError});
  }
}

void Tokens::revokeAll() {
  const std::lock_guard guard(mutex_);
  for (size_t index = 0; index < granted_.size(); ++index) entry(index).token.store(0);
  const auto deadline = transport::Clock::now() + transport::kPatienceWithWriters;
  transport::Waiter waiter;
  bool visited = false;
  for (size_t index = 0; index < granted_.size(); ++index) {
    if (granted_[index].free) continue;
    while (port().isVisited(index) && transport::Clock::now() < deadline) {
      waiter.pause(transport::kLocalStall);
    }
    visited |= port().isVisited(index);
    granted_[index] = {};
  }
  if (!visited) return;
  // A visitor that is waiting, and not running, will look at its token before it writes again.
  lane_.shutOutWriters(
      [&](int peer) { return lane_.segment->member(peer).runningKernels.load() != 0; }, deadline);
}

const Visits::Visit* Visits::enter(int rank, uint64_t token) {
  if (kTokenTag.of(token) != kTagOfTokens) return nullptr;
  Port& port = Port::of(*lane_.segment, rank);
  const bool own = rank == lane_.segment->rank();
  const TokenEntry& entry = port.tokens[token % kMostTokens];
  auto& visitors = (own ? port.ownVisitors : port.otherVisitors)[token % kMostTokens];
  Visit& visit = visits_.emplace_back(Visit{rank, token, &entry, &visitors});
  visitors.fetch_add(1);
  if (entry.token.load() != token) {
    visitors.fetch_sub(1);
    visits_.pop_back();
    return nullptr;
  }
  visit.range = {toPointer<const std::byte>(entry.start), entry.bytes};
  if (own) {
    visit.mapped = toPointer<std::byte>(entry.start);
  } else if (entry.place != TokenEntry::kNoPlace) {
    if (auto located = lane_.windows.tryLocate(entry.place)) {
      visit.mapped = located->address;
      visit.window = std::move(located->window);
    }
  }
  return &visit;
}

void Visits::requireOwnerOf(uint64_t token) const {
  const auto visit = std::ranges::find(visits_, token, &Visit::token);
  if (visit == visits_.end() || visit->isGranted()) return;
  if (const auto obstacle = lane_.health.obstacle({&visit->rank, 1})) throw Error(*obstacle);
}

bool Visits::leave(std::span<const uint64_t> kept) {
  const bool undisturbed = areGranted();
  std::erase_if(visits_, [&](const Visit& visit) {
    if (std::ranges::find(kept, visit.token) != kept.end()) return false;
    visit.visitors->fetch_sub(1);
    return true;
  });
  return undisturbed;
}

}  // namespace hcomm::ccu
