#include "transport/segment.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "core/error.h"
#include "core/topology.h"
#include "transport/host.h"

namespace hcomm::transport {
namespace {

// What a rank brings to the meeting.
struct Card {
  uint64_t stagingBytes, privateCacheBytes, sharedCacheBytes;
  uint64_t links;  // A fingerprint, or 0 if none is missing.
  EngineKind engine;
  std::optional<Algorithm> algorithm;
  cpu_set_t cores;
};

void requireSameSettings(std::span<const Card> cards) {
  const auto algorithmOf = [](const Card& card) {
    return card.algorithm ? nameOf(*card.algorithm) : "AUTO";
  };
  for (size_t rank = 1; rank < cards.size(); ++rank) {
    const auto compare = [&](const char* setting, auto first, auto other) {
      if (first == other) return;
      fail(hcommInvalidUsage,
           "{} must be the same on all ranks, but is {} on rank 0 and {} on rank {}", setting,
           first, other, rank);
    };
    compare("HCOMM_BUFFSIZE", cards[0].stagingBytes, cards[rank].stagingBytes);
    compare("HCOMM_ALGO", algorithmOf(cards[0]), algorithmOf(cards[rank]));
    if (cards[0].links != cards[rank].links) {
      fail(hcommInvalidUsage,
           "HCOMM_TOPOLOGY must give all ranks the same links, but those of ranks 0 and {} differ",
           rank);
    }
  }
}

Terms termsFrom(std::span<const Card> cards) {
  std::vector<cpu_set_t> cores;
  for (const Card& card : cards) cores.push_back(card.cores);
  return {.engine = std::ranges::min(cards, {}, &Card::engine).engine,
          .privateCacheBytes = cards[0].privateCacheBytes,
          .sharedCacheBytes = cards[0].sharedCacheBytes,
          .style = {.crowded = isCrowded(cores)}};
}

FileDescriptor createSegment(const Layout& layout) {
  FileDescriptor file = createSharedFile(layout.totalBytes());
  reservePages(file.get(), 0, layout.side(0) + layout.stage(0));
  reservePages(file.get(), layout.side(1), layout.stage(0));
  return file;
}

}  // namespace

std::unique_ptr<Segment> Segment::join(const Seat& seat, const Config& config, Patience patience) {
  std::unique_ptr<Segment> segment;
  Bootstrap::hold(seat, std::move(patience), [&](Bootstrap& bootstrap) {
    const Topology* topology = config.topology.get();
    const uint64_t links =
        topology != nullptr && topology->missingLink() ? topology->fingerprint() : 0;
    const std::vector<Card> cards =
        bootstrap.allGather(Card{config.stagingBytes, privateCacheBytes(), sharedCacheBytes(),
                                 links, config.engine, config.algorithm, allowedCores()});
    requireSameSettings(cards);

    const Layout layout(seat.ranks, config.stagingBytes);
    FileDescriptor created = seat.rank == 0 ? createSegment(layout) : FileDescriptor();
    FileDescriptor received = bootstrap.broadcast(0, created.get());
    segment.reset(new Segment(seat, layout, std::move(seat.rank == 0 ? created : received)));
    segment->terms_ = termsFrom(cards);
    segment->agreeOnAbilities(bootstrap);
  });
  return segment;
}

Segment::Segment(const Seat& seat, const Layout& layout, FileDescriptor file)
    : seat_(seat),
      layout_(layout),
      presence_(std::move(file), seat.rank),
      mapping_(1, roundUp(layout.totalBytes(), pageBytes())) {
  mapping_.append(presence_.file(), 0);
  // A forked child has no use for it, and a core dump would fill in all of its holes.
  madvise(mapping_.base(), mapping_.stride(), MADV_DONTFORK);
  madvise(mapping_.base(), mapping_.stride(), MADV_DONTDUMP);
}

void Segment::leave() const {
  member(rank()).left.store(true, std::memory_order_release);
  member(rank()).bell.ring(terms_.style);
}

// Across pid namespaces a number can name the wrong process, so each rank proves by reading a
// random nonce that it reaches the right one.
void Segment::agreeOnAbilities(Bootstrap& bootstrap) {
  struct Nonce {
    uint64_t value, address;
  } own{};
  fillRandom(std::as_writable_bytes(std::span(&own.value, 1)));
  own.address = toWord(&own.value);
  const std::vector<Nonce> nonces = bootstrap.allGather(own);

  static const bool pays = singleCopyPays();  // A fact of the machine, so it is timed only once.
  struct Abilities {
    bool singleCopy, singleCopyPays, membarrier;
  } able{true, pays, !terms_.style.crowded && enableMembarrier()};
  for (int peer = 0; peer < ranks(); ++peer) {
    processes_.push_back(presence_.processOf(peer).value_or(0));
    uint64_t value = 0;
    able.singleCopy = able.singleCopy &&
                      readProcess(processes_.back(), reinterpret_cast<std::byte*>(&value),
                                  nonces[peer].address, sizeof value) == 0 &&
                      value == nonces[peer].value;
  }
  const std::vector<Abilities> all = bootstrap.allGather(able);
  terms_.singleCopy = std::ranges::all_of(all, &Abilities::singleCopy);
  terms_.singleCopyPays = std::ranges::all_of(all, &Abilities::singleCopyPays);
  terms_.style.fenced = !std::ranges::all_of(all, &Abilities::membarrier);
}

void Segment::reserve(uint64_t offset, uint64_t bytes) const {
  reservePages(presence_.file(), offset, bytes);
}

void Segment::readPeer(int peer, std::byte* to, uint64_t from, uint64_t bytes) const {
  const int error = readProcess(processes_[peer], to, from, bytes);
  if (error == ESRCH) fail(hcommRemoteError, "rank {} died while its buffer was being read", peer);
  if (error != 0) failSystem(fmt::format("read {} bytes of rank {}'s buffer", bytes, peer), error);
}

}  // namespace hcomm::transport
