// What every algorithm writes its Plan with: a Builder that knows the call and who takes part.
#pragma once

#include <compare>
#include <concepts>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "core/collective.h"
#include "ops/tuning.h"
#include "plan/builder.h"

namespace hcomm::ops {

using plan::Address;
using plan::Value;

// Everything that a Plan depends on, apart from its communicator.
struct PlanKey {
  Signature signature;  // With its algorithm, and a count of 0.
  bool inPlace = false;
  bool streamed = false;  // The output is too large to stay in the cache.
  // What is staged bypasses the cache, because the reader is far. Each sender decides for itself.
  bool streamedStaging = false;
  // Where TREE's data travels.
  enum class Carrier : uint8_t { kNone, kHeader, kStaging } carrier = Carrier::kNone;
  uint64_t mostChunkBytes = UINT64_MAX;  // See Tuning::mostOneShotChunkBytes().

  auto operator<=>(const PlanKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Some bytes of a buffer.
struct Part {
  Address start;
  Value bytes;
};

class AlgorithmBuilder : public plan::Builder {
 public:
  static constexpr Value kBytes = Value::in(plan::kBytes);
  static constexpr Value kStride = Value::in(plan::kStride);

  AlgorithmBuilder(const PlanKey& call, int ownRank, const Tuning& limits);

  bool sends(int peer) const { return traits.sends(peer, planKey.signature.root()); }
  bool receives(int peer) const { return traits.receives(peer, planKey.signature.root()); }

  // Starts with the next rank, so that the ranks don't all go to the same peer at once.
  void forEachPeer(std::invocable<int> auto body) {
    for (int step = 1; step < ranks; ++step) scope([&] { body((rank + step) % ranks); });
  }

  // Calls `body` with this rank's gateway on each other host, and that host's ranks.
  void forEachOtherHost(std::invocable<int, std::span<const int>> auto body) {
    const Hosts& hosts = tuning.machine.hosts;
    for (int step = 1; step < hosts.count(); ++step) {
      const int host = (hosts.of(rank) + step) % hosts.count();
      body(hosts.gateway(rank, host), hosts.ranksOn(host));
    }
  }

  void putToAll(Address range, Value bytes) {
    forEachOtherHost(
        [&](int gateway, std::span<const int> /*ranks*/) { put(gateway, range, bytes); });
  }
  // Sends this rank's PreMulSum factor to the other hosts, where its input will be folded.
  void putFactor() {
    if (planKey.signature.op() != ReduceOp::kPreMulSum) return;
    putToAll(at(plan::payloadOf(rank), plan::kFactorOffset), kWord);
  }

  // Opens a call over the communicator's tree, whose root is rank 0. Word that a rank's whole
  // subtree has made the same call goes up, and word that all have comes down. `between` runs once
  // a rank has that: at the root before anyone else, and elsewhere before its children are told.
  void openOverTree(const std::function<void(std::optional<int> parent, bool relays)>& between);
  // Opens a call that then waits for named peers. Every rank signals equally often.
  void open();

  // Waits unless there is nobody to wait for.
  void waitForEach(const std::vector<int>& peers, int ahead) {
    if (!peers.empty()) wait(peers, ahead);
  }

  // Copies to the output at `offset`, by way of `own` if other ranks will read it from there.
  void relay(Address from, std::optional<Address> own, Value offset, Value bytes) {
    if (own) copy(*own, from, bytes);
    copy(at(plan::output(), offset), own.value_or(from), bytes, planKey.streamed);
  }

  // Writes this rank's window offsets to its header, for kPeerInput, kPeerOutput and kPrivateInput.
  void publishWindowOffsets();

  // This rank's own block needs no peer. Copies up to `most` bytes of `from` at `offset`.
  void copyOwn(const Part& to, const Part& from, Value offset, Value most);

  // Of a buffer cut into one block per rank: where `owner`'s block is at `offset`, and how much of
  // it lies in the `most` bytes from there.
  struct Slice {
    Value offset, bytes;
  };
  Slice slice(int owner, Value offset, Value most);

  // Folds every rank's `from(r)` into `outputs`. A streamed call streams the first `streamed`.
  void reduceAll(std::vector<Address> outputs, std::invocable<int> auto from, Value bytes,
                 uint32_t streamed) {
    std::vector<Address> sources;
    sources.reserve(ranks);
    for (int source = 0; source < ranks; ++source) sources.push_back(from(source));
    reduce(std::move(outputs), std::move(sources), bytes, planKey.streamed ? streamed : 0);
  }

  const PlanKey planKey;
  const CollectiveTraits& traits;
  const Tuning& tuning;
  const int rank;
  const int ranks;
};

// The staging area as an algorithm's chunk loop uses it. Successive chunks take its buffers in
// turn, so a rank can fill one while its peers still read another.
class Slots {
 public:
  // Slots are packed tightly for a message of less than a chunk, unless it is irregular.
  Slots(AlgorithmBuilder& builder, uint64_t count, uint64_t directoryBytes = 0, uint64_t depth = 2);
  // `depth` buffers of short chunks, for senders that run ahead.
  static Slots pipelined(AlgorithmBuilder& builder, uint64_t count, uint64_t depth,
                         uint64_t mostChunkBytes);

  uint64_t chunkBytes() const { return staging_.chunkBytes; }

  // Where, in any rank's staging area, slot `index` lies for the chunk at `offset`.
  Value slot(int index, Value offset);

 private:
  Slots(AlgorithmBuilder& builder, const plan::Staging& staging);

  AlgorithmBuilder& builder_;
  plan::Staging staging_;
  Value pitch_;
};

}  // namespace hcomm::ops
