// A Plan: one rank's part in an algorithm, as plain data that every engine can expand.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/data_type.h"
#include "core/quantisation.h"
#include "core/units.h"
#include "plan/alu.h"
#include "plan/signature.h"

namespace hcomm::plan {

using Register = uint16_t;

// The first registers hold the call's arguments. The rest belong to the Plan.
enum Argument : Register {
  kZero,
  // Sizes, which an engine may fold into what it expands.
  kBytes,   // To move of each block; in an irregular collective, the table's length.
  kStride,  // From one block to the next.
  kTotal,   // Where the last block ends, if the algorithm cut one buffer into blocks.
  // Addresses, which it may not.
  kInput,
  kOutput,
  kTable,
  kInputWindowOffset,  // How a peer finds the buffer: its window offset, or else its address.
  kOutputWindowOffset,
  kArguments,
};

inline constexpr Register kMaxRegisters = 48;

// A register's content plus a constant.
struct Value {
  constexpr Value(uint64_t number = 0) : constant(number) {}  // NOLINT(*-explicit-*)
  static constexpr Value in(Register reg) {
    Value value;
    value.reg = reg;
    return value;
  }
  constexpr bool isConstant() const { return reg == kZero; }

  uint64_t constant;
  Register reg = kZero;
};

enum class Region : uint8_t {
  kInput,
  kOutput,
  kTable,
  kPayload,    // The part of `rank`'s header that follows its flag and signature.
  kStage,      // `rank`'s staging area.
  kStages,     // Every rank's, end to end. A Plan that uses it does not swap them.
  kWindow,     // Every rank's part of a paired Plan's shared memory, end to end.
  kPeerInput,  // `rank`'s buffers, in a window. Its payload opens with their window offsets.
  kPeerOutput,
  kPrivateInput,  // `rank`'s input, in its own address space. Only a Copy can read it.
  kRemoteInput,   // The same, in a Plan without a header: the input's address is one of `rank`'s.
};

constexpr bool isPrivate(Region region) { return region >= Region::kPrivateInput; }

// Bytes of payload that share the flag's cache line, and where the PreMulSum factor follows them.
inline constexpr uint64_t kInlineBytes = 48;
inline constexpr uint64_t kFactorOffset = kInlineBytes;

struct Address {
  Region region;
  int rank = 0;
  Value offset;
};

struct Compute {
  Register result;
  Alu op;
  Value a, b;
};

struct Load {
  Register result;
  Address from;
};

struct Store {
  Address to;
  Value value;
};

struct Copy {
  Address to, from;
  Value bytes;    // May be 0.
  bool streamed;  // The stores bypass the cache.
};

// Folds one source for each of the Plan's ranks, in rank order, into every output.
struct Reduce {
  std::vector<Address> sources, outputs;
  Value bytes;        // May be 0.
  uint32_t streamed;  // How many outputs, from the first, bypass the cache.
  // For PreMulSum: a word for each source. Without it, each rank's factor is in its header.
  std::optional<Address> factors;
};

// Some ranks' part in a reduction. It folds up to two partials, which hold the accumulator type,
// and then its sources; after two partials there are none. `bytes` counts elements of the Plan's
// type.
struct ReducePartial {
  std::vector<Address> partials, sources, outputs;
  Value bytes;  // May be 0.
  // The outputs get the result for all of the Plan's ranks. Otherwise there is one, for a partial.
  bool finishes = false;
  std::optional<Address> factors;  // For PreMulSum: a word for each source.
};

// Turns one row of `bytes` into a QuantisedRow.
struct Quantise {
  Address to, from;
  Value bytes;
};

// One row of a WeightedSum, as the call's table lists it.
struct Term {
  uint64_t offset = 0;
  uint64_t staged = 0;  // 1 if the offset is in kStages, and 0 if it is in the input.
  uint64_t weight = 0;  // A float32's bits.
};

// Stores the sum of `count` rows times their weights, in float32 and in order. No rows give zeros.
struct WeightedSum {
  Address to, terms;
  Value count, bytes;
};

// Names some ranks: see Plan::ranksIn().
using PeerList = uint16_t;
inline constexpr PeerList kEveryone = 0;

// Adds one to this rank's count, which starts at 0 in each call, and publishes all that the rank
// has written. The first also publishes the header. It always reaches the rank's own host.
struct Signal {
  PeerList gateways = kEveryone;  // The rank's gateways on the other hosts that it goes to.
};

// Waits until the count of each peer is at least this rank's own plus `ahead`. A Signal and a Wait
// with the defaults are a barrier, or *round*. A credit is a Wait for a reader, with `ahead`
// below 1.
//
// Waits compare the ranks' signatures, and may restart the call. So until a rank has heard from
// all, directly or through others, its input stays whole and the peers are left alone.
struct Wait {
  PeerList peers = kEveryone;
  int32_t ahead = 0;  // Only for named peers, on one host.

  bool operator==(const Wait&) const = default;
};

// Each host has its own copy of the payloads, the staging and a paired Plan's window. A Put copies
// a range from this host's to that of `peer`'s host, where the next Signal or Post publishes it.
// The range must not change until the Wait after that Signal, or until the peer has answered that
// Post. On one host it does nothing.
struct Put {
  Value peer;
  Address range;
  Value bytes;  // May be 0.
};

// Fails the call unless `peer` sends as many bytes as this rank expects.
struct CheckCount {
  int peer;
  Value sent, expected;
};

// A paired Plan has no rounds. Instead a rank posts a pair flag, which publishes all that it has
// written and says which call it is in, and one peer awaits that. Counts only grow, and may wrap.
inline constexpr uint64_t kPairFlagBytes = 3 * kWord;

// Sets the pair flag to `count`, also on the host of the peer that the latest Put was for.
struct Post {
  Address pairFlag;
  Value count;
};

// Waits until the pair flag has at least `count`, and fails if `peer` made a different call.
struct Await {
  Value peer;
  Address pairFlag;
  Value count;
};

// for (index = from; index < to; index += step), around the steps up to the matching EndLoop.
struct Loop {
  Register index;
  Value from, to;
  uint64_t step;
};
struct EndLoop {};

using Step = std::variant<Compute, Load, Store, Copy, Reduce, ReducePartial, Quantise, WeightedSum,
                          Signal, Wait, Put, CheckCount, Post, Await, Loop, EndLoop>;

// A staging area is a directory, then `depth` buffers that successive chunks use in turn. Each has
// `slots` slots, as long as a chunk, or as the whole block if that is shorter.
struct Staging {
  uint64_t directoryBytes = 0;
  uint64_t slots = 0;
  uint64_t chunkBytes = 0;
  uint64_t depth = 2;  // A power of two.

  constexpr uint64_t bytesFor(uint64_t blockBytes) const {
    if (slots == 0) return directoryBytes;
    return directoryBytes +
           slots * (blockBytes <= chunkBytes
                        ? std::min(roundUp(blockBytes, kCacheLine), chunkBytes)
                        : roundUp(std::min(blockBytes, depth * chunkBytes), chunkBytes));
  }
};

// Which staging areas a Plan gets. All but the first are only for two ranks.
enum class Stages : uint8_t {
  kInHalf,
  kSwappedInHalf,  // At every other use of the half: see BufferHalf.
  // The rest are those of PairStaging. When the call ends:
  kKept,            // only this rank may still be using its own area;
  kTraded,          // only this rank may still be using its peer's;
  kSentOneWay,      // the same, where the peer has staged nothing;
  kReceivedOneWay,  // the same, where this rank has staged nothing.
};

constexpr bool isPairStaging(Stages stages) { return stages >= Stages::kKept; }
constexpr bool isOneWay(Stages stages) { return stages >= Stages::kSentOneWay; }

struct Plan {
  bool normalisesAt(const Address& to) const { return normalises && to.region == Region::kOutput; }
  const std::vector<int>& ranksIn(PeerList list) const { return peerLists.at(list - 1); }

  uint64_t id = 0;  // Unique in the process, so that caches can key on it.
  int ranks = 1;
  DataType type = DataType::kUint8;  // Of every Reduce, Quantise and WeightedSum.
  ReduceOp op = ReduceOp::kSum;
  Quantisation quantisation = Quantisation::kNone;
  bool paired = false;       // It opens no header, and uses kWindow instead of staging.
  bool divisible = false;    // It may run as several launches, each on a part of every block.
  bool writesPeers = false;  // Into their outputs, between its first two rounds.
  Stages stages = Stages::kInHalf;
  // What a Copy or Reduce would store in the output goes to the residual of the call's NormTable,
  // which it replaces or is added to. Each row that is then complete is normalised into the output.
  bool normalises = false;
  Staging staging;
  std::vector<Step> steps;
  std::vector<std::vector<int>> peerLists;
};

// One run of a Plan.
struct Launch {
  const Plan* plan = nullptr;
  Signature signature;
  std::array<uint64_t, kArguments> arguments{};
  // How much of each buffer the call owns. The CCU checks every transfer against these.
  uint64_t inputBytes = 0, outputBytes = 0, tableBytes = 0;
  uint64_t stageBytes = 0;       // How much of its own staging the rank may write.
  bool continues = false;        // It is not the first launch of its call.
  bool inLockstep = false;       // It is short, and every rank has as much to do before it signals.
  bool samplesDistance = false;  // It measures how far apart the cores are, for later selections.
};

}  // namespace hcomm::plan
