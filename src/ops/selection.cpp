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
  bool isEmpty() const { return signature.count() == 0 && (!traits.irregular || traits.batched); }
  // Each buffer is one block, and there are peers, all on this host.
  bool canRelay() const {
    return !traits.splitInput && !traits.splitOutput && !traits.normalises && ranks() > 1 &&
           !spansHosts();
  }
  // AllReduce and Reduce: one buffer, which an algorithm may cut into a block per rank.
  bool cuttable() const { return traits.reduces && !traits.splitInput && ranks() > 1; }
  uint64_t inputBytes() const { return bytes * (traits.splitInput ? ranks() : 1); }
  uint64_t outputBytes() const { return bytes * (traits.splitOutput ? ranks() : 1); }
  // In place, an AlltoAll would overwrite parts that the peers have yet to read.
  bool inputStaysWhole() const { return !inPlace || !traits.splitInput || !traits.splitOutput; }
  bool pullable() const { return ranks() > 1 && inputStaysWhole(); }
  // DIRECT then writes each result into the lines that it has just read, and so does less than
  // TWO_SHOT in as many rounds.
  bool reducesInPlace() const {
    return inPlace && cuttable() && traits.root == Root::kNone && !traits.normalises;
  }
  // Cutting pays if it gives most ranks something to do, or if there are no cores for them anyway.
  bool hasRowsToShare() const {
    return tuning.machine.oversubscribed || 2 * bytes > ranks() * rowBytes;
  }
  bool isLongForWindows() const {
    if (reducesInPlace()) return bytes >= tuning.twoShotFrom;
    // The norm would have to take back every line of the input that a peer has read.
    if (traits.normalises && inPlace && !tuning.machine.oversubscribed) return false;
    return bytes >= (cuttable() ? tuning.directCutFrom : tuning.directBlockFrom(traits)) &&
           hasRowsToShare();
  }
  bool fitsSharedCache() const {
    return tuning.fitsSharedCache(std::max(inputBytes(), outputBytes()));
  }
  // A buffer that is read directly crosses between cores twice, since its owner must take the lines
  // back. Staged data can cross once: see PairStaging, and PlanKey::streamedStaging. Between
  // distant cores that wins, until the buffers outgrow the caches. It always wins for an AllGather,
  // which then reads its input from memory only once, and for a Gather, whose sender then helps.
  bool stagesIfFar() const {
    const bool gathers =
        traits.splitOutput && !traits.splitInput && !tuning.machine.socketWideCache;
    if (inputInWindow && reducesInPlace()) return false;
    if (tuning.measuresSharedCores()) return fitsSharedCache();
    return ranks() == 2 && !spansHosts() && !tuning.machine.oversubscribed &&
           (gathers || fitsSharedCache());
  }
  // Out of a slow cache, one core also reads more slowly than two can pass staged chunks. A
  // Gather's root copies as much either way, and staging lets its peer go on sooner.
  bool prefersStaging() const {
    const bool pipelinedMove = tuning.pipelines(traits) && !traits.reduces && fitsSharedCache();
    const bool justOutgrows = traits.root == Root::kNone &&
                              tuning.justOutgrowsSharedCache(std::max(inputBytes(), outputBytes()));
    return (farApart || justOutgrows ||
            (pipelinedMove && (tuning.machine.socketWideCache || traits.splitOutput))) &&
           stagesIfFar();
  }
  bool streamsStagingIfFar() const {
    if (tuning.measuresSharedCores()) return bytes >= tuning.streamedBlockFrom;
    return ranks() == 2 && tuning.pipelines(traits) && bytes >= tuning.streamedStagingFrom;
  }
  bool streamsOutput() const {
    if (inPlace) return false;
    const uint64_t output = outputBytes();
    if (output >= tuning.streamedFrom) return true;
    if (farApart && ranks() == 2) return false;  // Each has a cache to itself.
    if (signature.collective() == Collective::kAllReduce)
      return output >= tuning.streamedAllReduceFrom;
    return traits.splitInput && traits.splitOutput && output >= tuning.streamedExchangeFrom;
  }
  bool suitsWindows() const { return isLongForWindows() && !prefersStaging(); }
  // Staging costs little if the sender would otherwise idle, or stages one block for all.
  bool stagesCheaply() const { return tuning.pipelines(traits) || !traits.splitInput; }
  bool isLongForSingleCopy() const {
    if (traits.reduces || stagesCheaply()) return false;
    // A Scatter's root would stage every block on one core, while the other cores idle.
    return tuning.suitsSingleCopy(bytes, outputBytes()) ||
           (traits.scatters() && tuning.sharesCoresBeyondCache(inputBytes() / 2));
  }
  bool dependsOnDistance() const {
    const bool mayRead = (inputInWindow && isLongForWindows()) || isLongForSingleCopy();
    return streamsStagingIfFar() || (mayRead && stagesIfFar());
  }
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
    {barrier, false, [](const Call& call) { return call.isEmpty(); }, always},
    {tree, false,
     [](const Call& call) {
       if (call.isEmpty()) return call.ranks() > 1 && !call.spansHosts();
       return call.canRelay() && call.bytes <= Tuning::kMostTreeBytes;
     },
     [](const Call& call) {
       return call.tuning.opensOverTree() &&
              (!call.traits.reduces || call.bytes < call.tuning.twoShotFrom);
     }},
    {inlineExchange, false,
     [](const Call& call) {
       if (call.traits.irregular) return call.tiny && call.tuning.countsFitHeader();
       return call.inputBytes() <= plan::kInlineBytes && !call.traits.normalises;
     },
     always},
    {direct, true,
     [](const Call& call) {
       if ((call.traits.reduces && call.traits.irregular) || call.traits.normalises) return false;
       return call.pullable() && call.inputInWindow && (call.outputInWindow || !call.cuttable());
     },
     [](const Call& call) { return call.suitsWindows(); }},
    {directRead, true, [](const Call& call) { return call.cuttable() && call.inputInWindow; },
     [](const Call& call) { return call.suitsWindows(); }},
    {singleCopy, false,
     [](const Call& call) {
       return call.pullable() && !call.traits.reduces && call.tuning.machine.singleCopy;
     },
     [](const Call& call) { return call.isLongForSingleCopy() && !call.prefersStaging(); }},
    {chain, false, [](const Call& call) { return call.canRelay() && call.traits.reduces; },
     [](const Call& call) {
       // Narrow floats have wide partials, which outgrow a cache that ranks take turns on.
       if (call.tuning.machine.oversubscribed && wideningOf(call.signature.type()) > 1)
         return false;
       return call.bytes >= call.tuning.chainFrom;
     }},
    {pipeline, false, [](const Call& call) { return call.canRelay() && !call.traits.reduces; },
     [](const Call& call) { return call.bytes >= call.tuning.pipelineFrom; }},
    {twoShot, true, [](const Call& call) { return call.cuttable() && !call.spansHosts(); },
     [](const Call& call) {
       // A lone peer can stream its whole input to the root in the time that the root takes.
       if (call.ranks() == 2 && call.tuning.pipelines(call.traits)) return false;
       // It also saves arithmetic, of which narrow floats have more to the byte, and more again if
       // they are rounded twice.
       const uint64_t widening = wideningOf(call.signature.type());
       const uint64_t weight = call.tuning.machine.oversubscribed ? 1
                               : call.traits.normalises           ? 2 * widening - 1
                                                                  : widening;
       return call.bytes * weight >= call.tuning.twoShotFrom && call.hasRowsToShare();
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
  if (call.isEmpty()) {
    const Row& tree = rowOf(Algorithm::kTree);
    const bool wanted = first == Algorithm::kTree || forced == Algorithm::kTree ||
                        (forced != Algorithm::kBarrier && tree.suits(call));
    return wanted && tree.can(call) ? Algorithm::kTree : Algorithm::kBarrier;
  }
  if (forced && *forced >= first && rowOf(*forced).can(call)) return *forced;
  auto row = static_cast<size_t>(first);
  while (!kRows[row].can(call) || !kRows[row].suits(call)) ++row;
  return static_cast<Algorithm>(row);
}

PlanKey::Carrier carrierOf(const Call& call, Algorithm algorithm) {
  if (algorithm != Algorithm::kTree || call.isEmpty()) return PlanKey::Carrier::kNone;
  return call.bytes <= plan::kInlineBytes ? PlanKey::Carrier::kHeader : PlanKey::Carrier::kStaging;
}

}  // namespace

Choice choose(const Shape& shape, const Tuning& tuning, std::optional<Algorithm> forced,
              Algorithm first) {
  const Signature signature = shape.signature;
  const Call call{shape, traitsOf(signature.collective()), tuning};
  if (!forced) {
    forced = tuning.machine.measured.find(signature.collective(), shape.inputInWindow, shape.bytes);
  }
  const Algorithm algorithm = chooseAlgorithm(call, forced, first);

  // Only reductions look at the type, so the other Plans serve every type.
  const DataType type = call.traits.reduces ? signature.type() : DataType::kUint8;
  const Signature general(signature.collective(), 0, type, signature.op(), signature.root());
  PlanKey planKey{general.runBy(algorithm), shape.inPlace, call.streamsOutput(),
                  shape.farApart && call.streamsStagingIfFar(), carrierOf(call, algorithm)};
  if (algorithm == Algorithm::kOneShot) {
    planKey.mostChunkBytes = tuning.mostOneShotChunkBytes(call.traits, shape.bytes);
  } else if (algorithm == Algorithm::kTwoShot) {
    planKey.mostChunkBytes = tuning.mostChunkBytes(call.traits, shape.bytes);
  }

  const bool samplesDistance = !forced && call.dependsOnDistance();
  if (call.traits.irregular) {
    const uint64_t exchanges = call.traits.batched ? signature.count() : 1;
    return {planKey, table::kFirstExchange + exchanges * table::exchangeBytes(call.ranks()), 0, 0,
            samplesDistance};
  }
  const bool cut = rowOf(algorithm).cuts && call.cuttable();
  const uint64_t unit = shape.rowBytes != 0 ? shape.rowBytes : kCacheLine;
  const uint64_t block = cut ? roundUp(ceilDiv(shape.bytes, call.ranks()), unit) : shape.bytes;
  return {planKey, block, block, shape.bytes, samplesDistance};
}

// The reasons are those of a collective, with the RTS and its reply for a second round.
Algorithm chooseForMessage(const MessageShape& message, const Tuning& tuning,
                           std::optional<Algorithm> forced) {
  const bool canPull = tuning.machine.singleCopy;
  if (forced == Algorithm::kOneShot || (forced == Algorithm::kDirect && message.inWindow) ||
      (forced == Algorithm::kSingleCopy && canPull)) {
    return *forced;
  }
  const Machine& machine = tuning.machine;
  const bool stagesForDistance = message.farApart && tuning.fitsSharedCache(message.bytes);
  const bool readsSlowly = machine.socketWideCache && !machine.oversubscribed;
  const bool suitsWindow =
      readsSlowly ? message.bytes >= tuning.directFrom
                  : !message.fitsCell && !tuning.justOutgrowsSharedCache(message.bytes);
  if (message.inWindow && suitsWindow && !stagesForDistance) return Algorithm::kDirect;
  // Ranks that share cores cannot count on making staging's two copies at the same time.
  if (stagesForDistance && !machine.oversubscribed) return Algorithm::kOneShot;
  const bool senderIdles = !message.senderAlsoReceives && !machine.oversubscribed;
  const bool pulls = (!senderIdles && tuning.suitsSingleCopy(message.bytes, message.bytes)) ||
                     (message.senderAlsoReceives && tuning.sharesCoresBeyondCache(message.bytes));
  if (!canPull || !pulls) return Algorithm::kOneShot;
  return message.inWindow ? Algorithm::kDirect : Algorithm::kSingleCopy;
}

plan::Plan makePlan(const PlanKey& planKey, int rank, const Tuning& tuning) {
  AlgorithmBuilder builder(planKey, rank, tuning);
  rowOf(planKey.signature.algorithm()).write(builder);
  return std::move(builder.plan());
}

}  // namespace hcomm::ops
