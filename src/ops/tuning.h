// The chunk sizes and thresholds of a communicator, derived from its machine and rank count.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/collective.h"
#include "core/selection_table.h"
#include "core/units.h"
#include "topology/hosts.h"
#include "topology/locality.h"

namespace hcomm::ops {

// The ranks agree on these when the communicator is made, so that they choose alike.
struct Machine {
  int ranks = 1;
  uint64_t privateCacheBytes = 0;  // One core's L2.
  uint64_t sharedCacheBytes = 0;   // The last level.
  uint64_t stageBytes = 0;         // The staging that one call may use on one rank.
  bool oversubscribed = false;     // Ranks outnumber the cores that they share.
  bool singleCopy = false;         // Every rank can read every other's private memory.
  bool singleCopyPays = false;     // That is faster than two copies through staging.
  Hosts hosts;
  Locality locality;
  int threads = 1;          // That each rank can copy with.
  SelectionTable measured;  // Empty unless HCOMM_TUNING gives one for this communicator.
  // See hasSocketWideCache(). It is the same for all the ranks of a host.
  bool socketWideCache = false;
};

// Unless marked otherwise, thresholds are in bytes of one block: what one rank sends to one other.
struct Tuning {
  explicit Tuning(const Machine& facts);

  // The power of two to move per round and slot, given what else the staging area holds.
  uint64_t chunkBytes(uint64_t slots, uint64_t directoryBytes, uint64_t depth = 2,
                      bool scatters = false) const;

  // Further limits on the chunks of a call with `bytes` in a block, or in the buffer that is cut.
  uint64_t mostOneShotChunkBytes(const CollectiveTraits& traits, uint64_t bytes) const;
  uint64_t mostChunkBytes(const CollectiveTraits& traits, uint64_t bytes) const;

  // Whether the two ranks swap staging areas: see PairStaging.
  bool swaps(const CollectiveTraits& traits) const {
    return machine.ranks == 2 && traits.root == Root::kNone && !machine.hosts.several();
  }

  // Whether ONE_SHOT lets the senders run ahead of the receivers. That takes many short rounds,
  // which only ranks with cores of their own on one host can afford.
  bool pipelines(const CollectiveTraits& traits) const {
    return traits.root != Root::kNone && machine.ranks > 1 && !machine.oversubscribed &&
           !machine.hosts.several();
  }

  // How many buffers such a call cycles through.
  uint64_t pipelineDepth() const;

  // Whether ranks that share cores heed the distance between those. That pays where a socket has
  // several caches, and has not been measured elsewhere.
  bool measuresSharedCores() const {
    return machine.oversubscribed && machine.ranks > 2 && !machine.hosts.several() &&
           !machine.socketWideCache;
  }

  // Whether the counts of an irregular call fit in the headers, and so need no directory.
  bool countsFitHeader() const { return machine.ranks == 2 && !machine.hosts.several(); }

  // The longest fragment of a message of `bytes`, given the length of a cell.
  uint64_t mostFragmentBytes(uint64_t bytes, uint64_t cellBytes, bool senderAlsoReceives) const;
  // How much of a fragment to stage before each time that an idle receiver is told.
  static uint64_t fragmentPieceBytes(uint64_t fragmentBytes, bool farApart) {
    // A distant reader needs long pieces, to fetch several pages at once.
    return std::clamp(std::bit_floor(fragmentBytes / 4), (farApart ? 16 : 4) * kKiB, 32 * kKiB);
  }

  // Ranks that share cores evict each other's buffers.
  bool fitsSharedCache(uint64_t bytes) const {
    if (machine.oversubscribed) bytes *= machine.ranks;
    return bytes < machine.sharedCacheBytes / 4 * (machine.socketWideCache ? 2 : 3);
  }
  // Two ranks' inputs and outputs of this size just outgrow a fast cache. Reading a window then
  // gains nothing over staging, and if the buffers start outside the cache it is a third slower.
  bool justOutgrowsSharedCache(uint64_t bytes) const;
  bool suitsSingleCopy(uint64_t bytes, uint64_t outputBytes) const {
    return bytes >= singleCopyFrom && outputBytes < singleCopyTo;
  }
  // Staged data then comes from memory and goes to memory, a few chunks to each context switch.
  // The kernel's copy takes less time, even where it is slow within the cache.
  bool sharesCoresBeyondCache(uint64_t bytes) const {
    return machine.oversubscribed && bytes >= streamedExchangeFrom;
  }

  // The shortest block to read from a window, for a call that is not cut.
  uint64_t directBlockFrom(const CollectiveTraits& traits) const;

  // Below this, no choice depends on where the buffers lie.
  uint64_t windowsMatterFrom() const {
    return machine.measured.rules.empty() ? std::min({directFrom, directCutFrom, twoShotFrom}) : 0;
  }

  // Up to this much staged data, it pays two distant ranks to keep in step: see holdBackPoll().
  static constexpr uint64_t kMostLockstepBytes = 4 * kKiB;

  // From this many ranks, a tree's longest path has under half as many flags as a round has.
  static constexpr int kTreeFromRanks = 32;
  static constexpr uint64_t kMostTreeBytes = 4 * kKiB;
  bool opensOverTree() const { return machine.ranks >= kTreeFromRanks && !machine.oversubscribed; }

  Machine machine;
  uint64_t twoShotFrom;  // Of the whole buffer.
  // Of the whole buffer. A ring has more rounds but moves less, and a round on a network costs
  // about this many bytes.
  uint64_t ringFrom = 32 * kKiB;
  uint64_t directFrom;
  uint64_t directCutFrom;  // Of the whole buffer, where an algorithm cuts it into blocks.
  uint64_t singleCopyFrom;
  uint64_t singleCopyTo;          // Of the whole output.
  uint64_t streamedFrom;          // Of the whole output.
  uint64_t streamedExchangeFrom;  // The same, if the rank also reads an input that long.
  uint64_t streamedAllReduceFrom;
  // What is staged for a distant core then bypasses the cache, because taking back the lines that
  // it has read is slower than going through memory.
  uint64_t streamedStagingFrom = 2 * kKiB;
  // The same on shared cores, where each peer's block is followed by a fence.
  uint64_t streamedBlockFrom = 8 * kKiB;
  uint64_t relayChunkBytes;  // Of CHAIN and PIPELINE, which pass each chunk from rank to rank.
  uint64_t chainFrom;
  uint64_t pipelineFrom;
  uint64_t batchSlotChunkBytes;  // How much of a micro-batch is announced at a time.
};

}  // namespace hcomm::ops
