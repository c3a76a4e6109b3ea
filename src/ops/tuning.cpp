#include "ops/tuning.h"

#include <algorithm>
#include <bit>

#include "core/units.h"

namespace hcomm::ops {
namespace {

// How often two consecutive ranks are in different caches, nodes or sockets.
int borders(const Machine& machine) {
  int count = 0;
  for (int rank = 1; rank < machine.ranks; ++rank) {
    count += machine.locality.together(rank - 1, rank) ? 0 : 1;
  }
  return count;
}

// The size at which the ranks' outputs, and as much input, fill the last cache.
uint64_t outputFillingCache(const Machine& machine) {
  return machine.sharedCacheBytes / 2 / ceilDiv(machine.ranks, machine.locality.caches);
}

bool isPairWithFastCache(const Machine& machine) {
  return machine.ranks == 2 && !machine.oversubscribed && !machine.hosts.several() &&
         !machine.socketWideCache;
}

// A second round costs about as much as reading a few pages from other cores. If it takes a context
// switch it costs far more, and grows with the number of ranks as the reading does. Two ranks read
// as much from each other either way, and gain only once their buffers are well beyond L1.
uint64_t twoShotThreshold(const Machine& machine) {
  if (isPairWithFastCache(machine)) return 40 * kKiB;
  return machine.oversubscribed ? 24 * kKiB : 48 * kKiB / machine.ranks;
}

uint64_t chainThreshold(const Machine& machine, uint64_t chunkBytes) {
  const int crossed = borders(machine);
  // Ranks that take turns on a core gain by keeping the partial in its cache, if they are several.
  // That has been measured only on two cores.
  if (machine.oversubscribed)
    return crossed == 1 && machine.ranks >= 6 ? 8 * chunkBytes : UINT64_MAX;
  // The partial crosses every border, so few ranks may be next to one. And the last rank idles
  // until a chunk has passed all the others, which should be a small part of the call.
  return crossed > 0 && 4 * crossed < machine.ranks ? 8 * machine.ranks * chunkBytes : UINT64_MAX;
}

uint64_t mostPipelinedChunkBytes(const Machine& machine) {
  return std::bit_floor(16 * kKiB * machine.ranks);
}

}  // namespace

Tuning::Tuning(const Machine& facts)
    : machine(facts),
      twoShotFrom(twoShotThreshold(facts)),
      // While a call's blocks stay in their owner's L2, staging is cheaper than taking lines away.
      // Ranks that share a core keep nothing there, and have only a second round to pay for.
      directFrom(facts.oversubscribed ? 32 * kKiB : facts.privateCacheBytes / 4),
      directCutFrom(facts.oversubscribed ? 4 * twoShotFrom : directFrom * facts.ranks),
      // Ranks that share a core also save the context switches between chunks.
      singleCopyFrom(facts.oversubscribed ? 4 * directFrom : facts.privateCacheBytes / 2),
      singleCopyTo(facts.singleCopyPays ? facts.sharedCacheBytes / 8 : 0),
      // A fast cache is worth using until most of the output has left it before it is read.
      streamedFrom(outputFillingCache(facts) * (facts.socketWideCache ? 1 : 3)),
      streamedExchangeFrom(outputFillingCache(facts) * (facts.socketWideCache ? 1 : 2)),
      // Ranks that take turns also evict each other's results with their inputs, before any is
      // read.
      streamedAllReduceFrom(facts.oversubscribed && !facts.hosts.several()
                                ? outputFillingCache(facts)
                                : streamedExchangeFrom),
      relayChunkBytes(facts.oversubscribed
                          ? std::bit_floor(std::max(facts.privateCacheBytes / 8, 16 * kKiB))
                          : 16 * kKiB * facts.threads),
      chainFrom(chainThreshold(facts, relayChunkBytes)),
      // A chunk passes about eight ranks at most, and should be a small part of the call again.
      pipelineFrom(!facts.oversubscribed && facts.ranks >= kTreeFromRanks ? 64 * relayChunkBytes
                                                                          : UINT64_MAX),
      // The reader idles during the first chunk, and the writer during the last.
      batchSlotChunkBytes(std::bit_floor(
          facts.hosts.several() ? 256 * kKiB : std::max(facts.privateCacheBytes / 32, 8 * kKiB))) {}

// On shared cores, reading directly saves least if a sender would stage only one block. In a Gather
// it also leaves the root to do, alone, what the senders would spread over the cores.
uint64_t Tuning::directBlockFrom(const CollectiveTraits& traits) const {
  if (!machine.oversubscribed || traits.splitInput) return directFrom;
  return directFrom * (traits.root != Root::kNone && traits.splitOutput ? 16 : 4);
}

bool Tuning::justOutgrowsSharedCache(uint64_t bytes) const {
  return isPairWithFastCache(machine) && bytes >= machine.sharedCacheBytes / 3 &&
         fitsSharedCache(bytes);
}

uint64_t Tuning::chunkBytes(uint64_t slots, uint64_t directoryBytes, uint64_t depth,
                            bool scatters) const {
  const uint64_t fitsStage = (machine.stageBytes - directoryBytes) / (depth * slots);
  // A round on a network is costly, but TCP copies a chunk several times, best within the cache.
  if (machine.hosts.several()) return std::bit_floor(std::min(fitsStage, 256 * kKiB));
  // A rank keeps its slots in its core's cache, and what it reads of the peers'. Ranks that share a
  // core pay for each round with a context switch, and so want longer ones. A pair uses one slot
  // each way, and loses little if that spills into a fast L3.
  const bool shares = machine.oversubscribed;
  const bool readsOneSlot = slots == 1 || scatters;
  const uint64_t sharers = (shares && readsOneSlot) || isPairWithFastCache(machine)
                               ? 2
                               : 4 * std::max<uint64_t>(slots, machine.ranks > 2 ? 2 : 1);
  const uint64_t fitsCache =
      std::max(machine.privateCacheBytes / sharers, (shares ? 128 : 16) * kKiB);
  return std::bit_floor(std::min(fitsStage, fitsCache * machine.threads));
}

uint64_t Tuning::mostOneShotChunkBytes(const CollectiveTraits& traits, uint64_t bytes) const {
  if (pipelines(traits)) {
    // The receivers idle during the first chunk, but each round reads every rank's flag.
    const uint64_t most = mostPipelinedChunkBytes(machine);
    return std::clamp(std::bit_floor(bytes / 2), most / 8, most);
  }
  // Only a regular call's ranks know each other's sizes.
  return traits.irregular ? UINT64_MAX : mostChunkBytes(traits, bytes);
}

// Buffers that only just fit L2 stay there if the staging is small.
uint64_t Tuning::mostChunkBytes(const CollectiveTraits& traits, uint64_t bytes) const {
  const bool competes = swaps(traits) && !traits.normalises && !machine.oversubscribed &&
                        machine.threads == 1 && bytes > machine.privateCacheBytes / 4 &&
                        bytes <= machine.privateCacheBytes / 2;
  return competes ? 64 * kKiB : UINT64_MAX;
}

uint64_t Tuning::mostFragmentBytes(uint64_t bytes, uint64_t cellBytes,
                                   bool senderAlsoReceives) const {
  constexpr uint64_t kShort = 32 * kKiB;
  uint64_t most = cellBytes;
  if (senderAlsoReceives) {
    // All but the first and last fragments of an exchange take a single pass, if it has own cores.
    const bool refills = !machine.oversubscribed && !machine.hosts.several();
    if (refills && bytes > std::min(cellBytes, 4 * kShort))
      most = std::max(std::bit_floor(bytes / 8), kShort);
  } else if (machine.socketWideCache || machine.hosts.several()) {
    // Elsewhere, long fragments pay by cycling through more memory: see pipelineDepth().
    most = kShort;
  }
  return std::min(most, cellBytes);
}

// A sender takes lines back faster from a fast L3 than from its reader's L2, so it lets them leave.
uint64_t Tuning::pipelineDepth() const {
  constexpr uint64_t kLeast = 4;
  if (machine.ranks != 2 || machine.socketWideCache) return kLeast;
  const uint64_t bytes = std::min(2 * machine.privateCacheBytes, machine.stageBytes);
  return std::max(kLeast, std::bit_floor(bytes / mostPipelinedChunkBytes(machine)));
}

}  // namespace hcomm::ops
