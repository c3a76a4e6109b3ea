// The sender's side of the protocol.
#include <algorithm>

#include "ops/selection.h"
#include "runtime/p2p/tag_matcher.h"

namespace hcomm::runtime {
namespace {

// A long message leaves some slots to the other messages, and so some cells in the sender's pool.
constexpr uint64_t kSlotsLeftByFragments = 2;
// In an exchange, each fragment that arrives sends one back, so two are enough to keep it going.
constexpr uint64_t kSlotsLeftByExchange = transport::kMailboxSlots - 2;

}  // namespace

bool TagMatcher::isNextToPost(const Transfer& send) {
  return firstIn(peers_[send.message.peer].unposted, send.key) == &send;
}

[[gnu::always_inline]] inline TagMatcher::Route TagMatcher::routeOf(const Message& send,
                                                                    Endpoint& endpoint,
                                                                    bool alsoReceives) const {
  const uint64_t bytes = send.buffer.size();
  alsoReceives = alsoReceives || !unmatched_.empty();
  Route route = bytes <= std::min(cellBytes_, kMostShortBytes)
                    ? Route{.algorithm = eagerAlgorithm(bytes), .fragmentBytes = bytes}
                    : routeOfLong(send, endpoint, alsoReceives);
  // In a very long message, the receiver soon has whole fragments to copy, and those go faster.
  route.inPieces =
      !alsoReceives && bytes <= transport::kMailboxSlots * cellBytes_ && endpoint.isOnAnotherCore();
  return route;
}

TagMatcher::Route TagMatcher::routeOfLong(const Message& send, Endpoint& endpoint,
                                          bool alsoReceives) const {
  const uint64_t bytes = send.buffer.size();
  // It is looked up once, because another thread may be deregistering the window.
  const std::optional<uint64_t> offset = devComm_.windows.windowOffsetOf(send.buffer);
  const ops::MessageShape shape{.bytes = bytes,
                                .inWindow = offset.has_value(),
                                .farApart = endpoint.distance().isFar(),
                                .senderAlsoReceives = alsoReceives,
                                .fitsCell = bytes <= cellBytes_};
  // Equal fragments, so that all of a traded cell that is written has just been read.
  const uint64_t count = ceilDiv(bytes, tuning_.mostFragmentBytes(bytes, cellBytes_, alsoReceives));
  return {.algorithm = send.peer == devComm_.segment->rank()
                           ? Algorithm::kDirect
                           : ops::chooseForMessage(shape, tuning_, forced_),
          .fragmentBytes = roundUp(ceilDiv(bytes, count), kCacheLine),
          .windowOffset = offset.value_or(0)};
}

// The receiver is polling the header's cache line, so that is written late and all at once.
[[gnu::always_inline]] inline void TagMatcher::postFragment(Endpoint& endpoint, Bytes fragment,
                                                            bool inPieces,
                                                            std::invocable auto fillHeader) {
  const uint64_t bytes = fragment.size();
  if (devComm_.linkChecker.enforced()) [[unlikely]] {  // It cannot tell from a cell's address.
    devComm_.linkChecker.countAccess(endpoint.peer(), bytes);
  }
  const Endpoint::Draft draft = endpoint.draftFragment(bytes);
  const bool streamed = draft.isInFarCache && bytes >= tuning_.streamedStagingFrom;
  const uint64_t piece =
      inPieces
          ? std::min(bytes, ops::Tuning::fragmentPieceBytes(bytes, endpoint.distance().isFar()))
          : bytes;
  copier_.copy(draft.start, fragment.data(), piece, streamed);
  fillHeader();
  piece == bytes ? endpoint.post() : endpoint.postPart(piece);
  for (uint64_t staged = piece; staged < bytes;) {
    const uint64_t more = std::min(piece, bytes - staged);
    copier_.copy(draft.start + staged, &fragment[staged], more, streamed);
    endpoint.extend(staged += more);
  }
}

[[gnu::always_inline]] inline void TagMatcher::postEager(Endpoint& endpoint, MessageHeader& header,
                                                         const Message& send, bool inPieces) {
  const Bytes buffer = send.buffer;
  const auto fillHeader = [&] {
    header.kind = kEager;
    header.tag = send.tag;
    header.bytes = buffer.size();
  };
  if (!isInline(buffer.size())) return postFragment(endpoint, buffer, inPieces, fillHeader);
  copier_.copy(reinterpret_cast<std::byte*>(header.words.data()), buffer.data(), buffer.size());
  fillHeader();
  endpoint.post();
}

TagMatcher::Attempt TagMatcher::attemptSend(const Message& send, bool alsoReceives) {
  Endpoint& endpoint = mailboxes_[send.peer];
  endpoint.prefetchDraft();
  const Route route = routeOf(send, endpoint, alsoReceives);
  if (!route.isEager(send) || !peers_[send.peer].unposted.empty()) return Attempt::kNeedsTransfer;
  MessageHeader* header = endpoint.draft();
  if (header == nullptr) return Attempt::kNeedsTransfer;
  postEager(endpoint, *header, send, route.inPieces);
  record(send);
  if (alsoReceives && endpoint.isOnAnotherCore()) {
    transport::holdBackPoll(endpoint.distance().isFar() &&
                            send.buffer.size() <= ops::Tuning::kMostLockstepBytes);
  }
  return Attempt::kDone;
}

Outcome TagMatcher::post(Transfer& send) {
  const int peer = send.message.peer;
  if (!isNextToPost(send)) return {.waitReason = transport::kWaitForThread};
  Endpoint& endpoint = mailboxes_[peer];
  MessageHeader* header = endpoint.draft();
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForRoom()};
  send.route = routeOf(send.message, endpoint, false);
  if (send.route.isEager(send.message)) {
    postEager(endpoint, *header, send.message, send.route.inPieces);
    finish(send);
  } else {
    postRts(endpoint, *header, send);
  }
  if (Transfer* next = firstIn(peers_[peer].unposted, {send.message.tag, 0}))
    next->waiting.release();
  return {};
}

void TagMatcher::postRts(Endpoint& endpoint, MessageHeader& header, Transfer& send) {
  const Bytes buffer = send.message.buffer;
  const Route& route = send.route;
  send.rts = ++rtsCount_;
  send.moved = route.algorithm == Algorithm::kOneShot ? route.fragmentBytes : 0;
  const auto fillHeader = [&] {
    header = {.kind = kRts,
              .tag = send.message.tag,
              .bytes = buffer.size(),
              .words = {send.rts, static_cast<uint64_t>(route.algorithm), toWord(buffer.data()),
                        route.windowOffset, send.moved}};
  };
  if (send.moved != 0) {
    postFragment(endpoint, buffer.first(send.moved), route.inPieces, fillHeader);
    copier_.prepareRefill(streams(send));
  } else {
    endpoint.addTraffic(buffer.size());
    fillHeader();
    endpoint.post();
  }
  send.state = State::kSentRts;
  insert(inProgress_, send, keyInProgress(true, send.message.peer, send.rts));
}

Outcome TagMatcher::stream(Transfer& send) {
  const int peer = send.message.peer;
  Endpoint& endpoint = mailboxes_[peer];
  const bool exchanges = endpoint.isOnAnotherCore() && firstInProgress(false, peer) != nullptr;
  if (const MessageHeader* arrived = exchanges ? endpoint.peek() : nullptr;
      arrived != nullptr && collectAndRefill(endpoint, *arrived)) {
    return {};
  }
  MessageHeader* header = endpoint.draft(exchanges ? kSlotsLeftByExchange : kSlotsLeftByFragments);
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForRoom()};
  const Bytes rest = send.message.buffer.subspan(send.moved);
  const uint64_t bytes = std::min(rest.size(), send.route.fragmentBytes);
  postFragment(endpoint, rest.first(bytes), send.route.inPieces,
               [&] { *header = {.kind = kFragment, .bytes = bytes, .words = {send.rts}}; });
  send.moved += bytes;
  if (bytes == rest.size()) finish(send);
  return {};
}

// If the header is for a whole fragment, and a send to that peer has one as long to stage, moves
// both in one pass over the cell.
bool TagMatcher::collectAndRefill(Endpoint& endpoint, const MessageHeader& header) {
  if (header.kind != kFragment || header.firstKiB != 0 || !endpoint.keepsFragment()) return false;
  const int peer = endpoint.peer();
  const uint64_t bytes = header.bytes;
  Transfer* const receive = firstIn(inProgress_, keyInProgress(false, peer, numberOf(header)));
  Transfer* const send = firstInProgress(true, peer);
  if (receive == nullptr || send == nullptr || send->state != State::kStreaming ||
      bytes != std::min(send->message.buffer.size() - send->moved, send->route.fragmentBytes)) {
    return false;
  }
  MessageHeader* const next = endpoint.draft(kSlotsLeftByFragments);
  if (next == nullptr) return false;
  endpoint.discard();
  ++handled_;
  if (devComm_.linkChecker.enforced()) devComm_.linkChecker.countAccess(peer, bytes);
  copier_.copyAndRefill(&receive->message.buffer[receive->moved],
                        {endpoint.draftFragment(bytes).start, bytes},
                        &send->message.buffer[send->moved], streams(*receive));
  *next = {.kind = kFragment, .bytes = bytes, .words = {send->rts}};
  endpoint.post();
  for (Transfer* transfer : {receive, send}) {
    transfer->moved += bytes;
    if (transfer->moved != transfer->message.buffer.size()) continue;
    finish(*transfer);
    transfer->waiting.release();
  }
  return true;
}

}  // namespace hcomm::runtime
