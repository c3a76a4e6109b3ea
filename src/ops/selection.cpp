#include "ops/selection.h"

#include <array>

#include "ops/algorithms.h"

namespace hcomm::ops {
namespace {

// A Shape, with the questions that the table asks of it.
struct Call : Shape {
  const CollectiveTraits& traits;
  const Tuning& tuning;

  int ranks() const { return tuning.machine.ranks; }
  bool spansHosts() const { return tuning.machine.hosts.several(); }
  // AllReduce and Reduce: one buffer, which an algorithm may cut into a block per rank.
  bool cuttable() const { return traits.reduces && !traits.splitInput && ranks() > 1; }
  uint64_t inputBytes() const { return bytes * (traits.splitInput ? ranks() : 1); }
  uint64_t outputBytes() const { return bytes * (traits.splitOutput ? ranks() : 1); }
  // In place, an AlltoAll would overwrite parts that the peers have yet to read.
  bool inputStaysWhole() const { return !inPlace || !traits.splitInput || !traits.splitOutput; }
  bool pullable() const { return ranks() > 1 && inputStaysWhole(); }
  // DIRECT then writes each result into the lines that it has just read, and so does less than
  // TWO_SHOT in as many rounds.
  bool reducesInPlace() const { return inPlace && cuttable() && traits.root == Root::kNone; }
  bool isLongForWindows() const {
    if (reducesInPlace()) return bytes >= tuning.twoShotFrom;
    return bytes >= (cuttable() ? tuning.directCutFrom : tuning.directFrom);
  }
  // Otherwise a buffer that is read directly crosses between cores twice, since its owner must take
  // the lines back. Two ranks can stage in lines that they have just read, which then cross once.
  // Between distant cores that wins, until the buffers outgrow the caches.
  bool dependsOnDistance() const {
    const bool crossesOnce = tuning.swaps(traits) || (ranks() == 2 && cuttable());
    const bool cached = std::max(inputBytes(), outputBytes()) < tuning.machine.sharedCacheBytes / 2;
    return inputInWindow && isLongForWindows() && !reducesInPlace() && crossesOnce && cached &&
           !tuning.machine.oversubscribed;
  }
  bool suitsWindows() const { return isLongForWindows() && !(farApart && dependsOnDistance()); }
};

struct Row {
  void (*write)(AlgorithmBuilder&);
  bool cuts;                   // It cuts a cuttable buffer.
  bool (*can)(const Call&);    // It gives the right result.
  bool (*suits)(const Call&);  // It is faster than the rows below.
};

constexpr bool always(const Call& /*call*/) { return true; }

// One row per Algorithm, in that enum's order.
constexpr auto kRows = std::to_array<Row>({
    {barrier, false,
     [](const Call& call) {
       return call.signature.count() == 0 && (!call.traits.irregular || call.traits.batched);
     },
     always},
    {inlineExchange, false,
     [](const Call& call) {
       return !call.traits.irregular && call.inputBytes() <= plan::kInlineBytes;
     },
     always},
    {direct, true,
     [](const Call& call) {
       if (call.traits.reduces && call.traits.irregular) return false;
       return call.pullable() && call.inputInWindow && (call.outputInWindow || !call.cuttable());
     },
     [](const Call& call) { return call.suitsWindows(); }},
    {directRead, true, [](const Call& call) { return call.cuttable() && call.inputInWindow; },
     [](const Call& call) { return call.suitsWindows(); }},
    {singleCopy, false,
     [](const Call& call) {
       return call.pullable() && !call.traits.reduces && call.tuning.machine.singleCopy;
     },
     [](const Call& call) {
       return call.bytes >= call.tuning.singleCopyFrom && call.bytes < call.tuning.singleCopyTo;
     }},
    {twoShot, true, [](const Call& call) { return call.cuttable() && !call.spansHosts(); },
     [](const Call& call) {
       // It also saves arithmetic, of which narrow floats have more to the byte.
       const uint64_t weight =
           call.tuning.machine.oversubscribed ? 1 : wideningOf(call.signature.type());
       return call.bytes * weight >= call.tuning.twoShotFrom;
     }},
    {doubling, false, [](const Call& call) { return call.spansHosts() && call.cuttable(); },
     [](const Call& call) { return call.bytes < call.tuning.ringFrom; }},
    {ring, true,
     [](const Call& call) {
       const bool gathers = !call.traits.splitInput && call.traits.root == Root::kNone;
       return call.spansHosts() && !call.traits.irregular && (call.traits.reduces || gathers);
     },
     [](const Call& call) {
       return call.traits.reduces || call.outputBytes() >= call.tuning.ringFrom;
     }},
    {oneShot, false, always, always},
});
static_assert(kRows.size() == kAlgorithmNames.size());

const Row& rowOf(Algorithm algorithm) { return kRows[static_cast<size_t>(algorithm)]; }

Algorithm chooseAlgorithm(const Call& call, std::optional<Algorithm> forced, Algorithm first) {
  // A call without data has no chunk to open its header with, whatever was asked for.
  if (rowOf(Algorithm::kBarrier).can(call)) return Algorithm::kBarrier;
  if (forced && *forced >= first && rowOf(*forced).can(call)) return *forced;
  auto row = static_cast<size_t>(first);
  while (!kRows[row].can(call) || !kRows[row].suits(call)) ++row;
  return static_cast<Algorithm>(row);
}

}  // namespace

Choice choose(const Shape& shape, const Tuning& tuning, std::optional<Algorithm> forced,
              Algorithm first) {
  const Signature signature = shape.signature;
  const Call call{shape, traitsOf(signature.collective()), tuning};
  const Algorithm algorithm = chooseAlgorithm(call, forced, first);

  // Only reductions look at the type, so the other Plans serve every type.
  const DataType type = call.traits.reduces ? signature.type() : DataType::kUint8;
  const Signature general(signature.collective(), 0, type, signature.op(), signature.root());
  const PlanKey planKey{general.runBy(algorithm), shape.inPlace,
                        !shape.inPlace && call.outputBytes() >= tuning.streamedFrom};

  const bool samplesDistance = !forced && call.dependsOnDistance();
  if (call.traits.irregular) {
    const uint64_t exchanges = call.traits.batched ? signature.count() : 1;
    return {planKey, table::kFirstExchange + exchanges * table::exchangeBytes(call.ranks()), 0, 0,
            samplesDistance};
  }
  const bool cut = rowOf(algorithm).cuts && call.cuttable();
  const uint64_t block =
      cut ? roundUp(ceilDiv(shape.bytes, call.ranks()), kCacheLine) : shape.bytes;
  return {planKey, block, block, shape.bytes, samplesDistance};
}

// A message moves as a Broadcast does to each of its receivers. But one this long needs an RTS and
// a reply in any case, so reading it from a window costs no further round.
Algorithm chooseForMessage(uint64_t bytes, bool inWindow, const Tuning& tuning,
                           std::optional<Algorithm> forced) {
  const Shape shape{Signature(Collective::kBroadcast, 1, {}, {}, 0), bytes, false, inWindow};
  if (inWindow && !forced) forced = Algorithm::kDirect;
  const Algorithm chosen =
      chooseAlgorithm({shape, traitsOf(Collective::kBroadcast), tuning}, forced, {});
  const bool reads = chosen == Algorithm::kDirect || chosen == Algorithm::kSingleCopy;
  return reads ? chosen : Algorithm::kOneShot;
}

plan::Plan makePlan(const PlanKey& planKey, int rank, const Tuning& tuning) {
  AlgorithmBuilder builder(planKey, rank, tuning);
  rowOf(planKey.signature.algorithm()).write(builder);
  return std::move(builder.plan());
}

}  // namespace hcomm::ops
