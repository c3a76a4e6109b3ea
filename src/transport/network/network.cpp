#include "transport/network/network.h"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "core/per_process.h"
#include "core/signals_blocked.h"

namespace hcomm::transport {
namespace {

using namespace std::chrono_literals;

// The network thread must take over before a waiter stops polling. Otherwise a message can lie
// unread for so long that its sender falls asleep too, and the ranks delay each other at every
// round.
constexpr Clock::duration kTakeOverAfter = Waiter::kYieldFor / 2;

// A process that exits without destroying its communicators still delivers their last messages, and
// stops their threads before UCX is torn down.
struct OpenNetworks {
  static void add(Network* network) {
    static const bool registered = std::atexit(leaveAll) == 0;
    auto& all = perProcess<OpenNetworks>();
    const std::lock_guard guard(all.mutex);
    if (registered) all.networks.insert(network);
  }
  static void remove(Network* network) {
    auto& all = perProcess<OpenNetworks>();
    const std::lock_guard guard(all.mutex);
    all.networks.erase(network);
  }
  static void leaveAll() {
    auto& all = perProcess<OpenNetworks>();
    const std::lock_guard guard(all.mutex);
    for (Network* network : all.networks) network->leave(ActiveMessage::Kind::kExiting);
  }

  std::mutex mutex;
  std::set<Network*> networks;
};

}  // namespace

Network::Network(const Segment& segment, Bootstrap& bootstrap, const std::string& devices)
    : segment_(segment), tracker_(segment), drafts_(segment.ranks()) {
  for (int peer = 0; peer < segment.ranks(); ++peer) {
    if (segment.isRemote(peer)) remote_.push_back(peer);
  }
  try {
    plugin_ = openNetPlugin(segment.ranks(), devices, tracker_);
    startServer();  // It answers the peers while this thread waits in the bootstrap.
    connect(bootstrap);
    OpenNetworks::add(this);
  } catch (const std::runtime_error& error) {
    stopServer();
    fail(hcommSystemError, "{}; check UCX_TLS and UCX_NET_DEVICES", error.what());
  } catch (...) {
    stopServer();
    throw;
  }
}

Network::~Network() {
  OpenNetworks::remove(this);
  leave();
}

void Network::startServer() {
  const SignalsBlocked blocked;
  server_ = std::thread([this] { serve(); });
  pthread_setname_np(server_.native_handle(), "hcomm-network");
}

void Network::stopServer() {
  if (!server_.joinable()) return;
  stopping_.store(true, std::memory_order_relaxed);
  plugin_->wake();
  server_.join();
}

// While callers of progress() are getting messages, this thread leaves the network to them.
// Sleeping on the plugin's descriptor then would cost a context switch for every message.
void Network::serve() {
  constexpr int kLongestSleepMilliseconds = 100;
  while (!stopping_.load(std::memory_order_relaxed)) {
    const Clock::time_point takeOver = callersDriveUntil_.load(std::memory_order_relaxed);
    if (Clock::now() < takeOver) {
      std::this_thread::sleep_until(takeOver);
      continue;
    }
    std::unique_lock lock(mutex_);
    const uint64_t before = movements_;
    drive();
    if (movements_ != before) continue;  // drive() marks lost peers as gone only when it is idle.
    pollfd wanted{.fd = plugin_->arm(), .events = POLLIN};
    lock.unlock();
    if (wanted.fd >= 0) poll(&wanted, 1, kLongestSleepMilliseconds);
  }
}

void Network::drive() {
  const bool moved = plugin_->progress();
  movements_ += moved ? 1 : 0;
  segment_.rankState(segment_.rank()).heartbeat.fetch_add(1, std::memory_order_relaxed);
  for (const auto& [peer, kind] : tracker_.deliver()) send(peer, {.kind = kind});
  if (!moved) tracker_.markLostAsGone();
}

uint64_t Network::progress() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) {
    // The mutex is not fair, so a busy network thread would otherwise keep taking it back.
    callersDriveUntil_.store(Clock::now() + 50us, std::memory_order_relaxed);
    lock.lock();
  }
  if (plugin_) drive();
  if (lastProgress_.exchange(movements_, std::memory_order_relaxed) != movements_)
    callersDriveUntil_.store(Clock::now() + kTakeOverAfter, std::memory_order_relaxed);
  return movements_;
}

void Network::attach(uint32_t number, MirroredRegion region) {
  const std::lock_guard guard(mutex_);
  tracker_.regions()[number] = std::move(region);
}

void Network::detach(uint32_t number) {
  const std::lock_guard guard(mutex_);
  for (ActiveMessage& draft : drafts_) {
    if (draft.region == number) draft = {};  // Of a call that failed.
  }
  tracker_.regions().erase(number);
}

ActiveMessage& Network::draftFor(int peer, const void* address) {
  const auto region = std::ranges::find_if(tracker_.regions(), [&](const auto& entry) {
    return toWord(address) - toWord(entry.second.bytes.data()) < entry.second.bytes.size();
  });
  if (region == tracker_.regions().end()) fail(hcommInternalError, "only shared memory can be put");
  ActiveMessage& draft = drafts_[peer];
  if (draft.region != region->first && !draft.ranges.empty()) sendDraft(peer);
  draft.region = region->first;
  return draft;
}

void Network::put(int peer, std::span<const std::byte> range) {
  if (range.empty()) return;
  const std::lock_guard guard(mutex_);
  ActiveMessage& draft = draftFor(peer, range.data());
  const uint64_t offset = range.data() - tracker_.regions()[draft.region].bytes.data();
  if (!draft.ranges.empty() && draft.ranges.back().offset + draft.ranges.back().bytes == offset) {
    draft.ranges.back().bytes += range.size();
    return;
  }
  draft.ranges.push_back({offset, range.size()});
  if (draft.ranges.size() == draft.ranges.capacity()) sendDraft(peer);
}

void Network::forward(int peer, std::initializer_list<const Flag*> words) {
  const std::lock_guard guard(mutex_);
  ActiveMessage& draft = draftFor(peer, *words.begin());
  const uint64_t start = toWord(tracker_.regions()[draft.region].bytes.data());
  for (const Flag* word : words) {
    draft.words.push_back({toWord(word) - start, word->load(std::memory_order_relaxed)});
  }
  sendDraft(peer);
}

void Network::send(int peer, ActiveMessage message) {
  const bool answers = message.kind == ActiveMessage::Kind::kLeaveAck;
  if (!plugin_ || (tracker_.statusOf(peer).gone && !answers)) return;
  const auto& [ticket, outgoing] = tracker_.track(peer, std::move(message));
  plugin_->send(peer, outgoing.header, outgoing.ranges, ticket);
}

uint64_t Network::nextTicket() {
  const std::lock_guard guard(mutex_);
  return tracker_.nextTicket();
}

bool Network::hasSent(std::span<const int> peers, uint64_t beforeTicket) {
  const std::lock_guard guard(mutex_);
  return !tracker_.holdsFor(peers, beforeTicket);
}

void Network::broadcastFailure(const Error& error) {
  const std::string text = std::string(error.what()).substr(0, sizeof(Fault::text));
  const std::lock_guard guard(mutex_);
  for (const int peer : remote_) {
    send(peer, {.region = static_cast<uint32_t>(error.result()),
                .kind = ActiveMessage::Kind::kFailure,
                .text = text});
  }
}

std::optional<Error> Network::knownError() {
  const std::lock_guard guard(mutex_);
  return tracker_.knownError();
}

MessageTracker::PeerStatus Network::statusOf(int peer) {
  const std::lock_guard guard(mutex_);
  return tracker_.statusOf(peer);
}

uint64_t Network::signsOfLife(int peer) const {
  return segment_.isRemote(peer)
             ? tracker_.statusOf(peer).delivered
             : segment_.rankState(peer).heartbeat.load(std::memory_order_relaxed);
}

std::vector<uint64_t> Network::probe() {
  const std::lock_guard guard(mutex_);
  std::vector<uint64_t> signs(segment_.ranks());
  for (int peer = 0; peer < segment_.ranks(); ++peer) signs[peer] = signsOfLife(peer);
  for (const int peer : remote_) send(peer, {.kind = ActiveMessage::Kind::kPing});
  return signs;
}

std::vector<int> Network::silentSince(std::span<const uint64_t> signs) {
  std::vector<int> silent;
  std::unique_lock lock(mutex_);
  for (int peer = 0; peer < segment_.ranks(); ++peer) {
    if (peer != segment_.rank() && signsOfLife(peer) == signs[peer] &&
        !tracker_.statusOf(peer).gone) {
      silent.push_back(peer);
    }
  }
  lock.unlock();
  std::erase_if(silent, [&](int peer) { return segment_.hasLeft(peer) || segment_.hasDied(peer); });
  return silent;
}

uint64_t Network::bytesSent() {
  const std::lock_guard guard(mutex_);
  return tracker_.bytesSent();
}

// Closing a connection can discard what its peer has yet to read, so this waits for the answers.
void Network::leave(ActiveMessage::Kind how) {
  std::call_once(left_, [&] {
    stopServer();
    const std::lock_guard guard(mutex_);
    const bool failed = segment_.rankState(segment_.rank()).failed.load(std::memory_order_relaxed);
    // An abort must return within a second.
    const Clock::time_point deadline = Clock::now() + (failed ? 500ms : 10s);
    for (const int peer : remote_) send(peer, {.kind = how});
    for (const int peer : remote_) {
      for (Waiter waiter; drive(), !tracker_.statusOf(peer).finished && Clock::now() < deadline;) {
        waiter.pause({.style = {.oversubscribed = true}, .otherProgress = movements_});
      }
    }
    plugin_.reset();
    if (how == ActiveMessage::Kind::kExiting)
      tracker_.noteFailure(
          {hcommInvalidUsage, "the process is exiting, and has left the other hosts"});
  });
}

}  // namespace hcomm::transport
