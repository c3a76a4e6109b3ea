#include "matrix/matrix.h"

#include <algorithm>
#include <random>
#include <set>

namespace hcomm::inspect {
namespace {

// A size in bytes, plus or minus a number of elements of the Case's type.
struct Size {
  uint64_t bytes = 0;
  int64_t elements = 0;
  bool costly = false;  // A slow size is checked with only one variant.

  uint64_t countOf(DataType type) const { return bytes / sizeOf(type) + elements; }
};

// Replaces each Case with one for each value of `field`.
template <class T>
void vary(std::vector<Case>& cases, T Case::*field, const std::set<T>& values) {
  std::vector<Case> varied;
  for (Case each : cases) {
    for (const T value : values) {
      each.*field = value;
      varied.push_back(each);
    }
  }
  cases = std::move(varied);
}

std::vector<Case> variantsOf(Case base, int ranks) {
  const CollectiveTraits& traits = base.traits();
  base.type = traits.reduces ? DataType::kFloat16 : DataType::kUint8;
  std::vector<Case> cases{base};
  if (traits.reduces) {
    base.type = DataType::kFloat64;
    base.op = ReduceOp::kPreMulSum;
    cases.push_back(base);
  }
  if (traits.reduces &&
      (needsSeveralHosts(base.algorithm) || base.algorithm == Algorithm::kChain)) {
    base.type = DataType::kFloat8e4m3;  // Its partials are the widest.
    cases.push_back(base);
  }
  if (!base.inPlace) vary(cases, &Case::streamed, {false, true});
  if (traits.root != Root::kNone) vary(cases, &Case::root, {0, ranks / 2, ranks - 1});
  if (traits.irregular) {
    vary(cases, &Case::parts,
         {Parts::kEven, Parts::kUneven, Parts::kSparse, Parts::kLopsided, Parts::kScattered});
  }
  if (traits.batched) {
    const bool empty = base.algorithm == Algorithm::kBarrier;
    vary(cases, &Case::exchanges, empty ? std::set{0} : std::set{1, 3});
  }
  return cases;
}

// The counts that the user gave, or else the sizes at which the algorithm changes its behaviour.
std::vector<Size> sizesOf(const Case& base, const CaseFilter& filter, LaunchBuilder& builder) {
  std::vector<Size> sizes(filter.counts.size());
  for (size_t index = 0; index < sizes.size(); ++index)
    sizes[index].elements = filter.counts[index];
  if (!sizes.empty()) return sizes;

  const bool quick = filter.quick;
  const uint64_t ranks = builder.ranks();
  if (base.algorithm == Algorithm::kBarrier) return {{}};
  if (base.algorithm == Algorithm::kTree) {
    return {
        {}, {0, 1}, {plan::kInlineBytes}, {plan::kInlineBytes, 1}, {ops::Tuning::kMostTreeBytes}};
  }
  if (base.algorithm == Algorithm::kInline) {
    return {{0, 1}, {0, 3}, {plan::kInlineBytes / (base.traits().splitInput ? ranks : 1)}};
  }
  // A buffer is split into blocks of whole cache lines, so these leave some blocks short or empty.
  sizes = {{0, 1}, {ranks * kCacheLine, 1}};
  if (!quick) sizes.insert(sizes.end(), {{kCacheLine, 1}, {ranks * kCacheLine, -1}});
  if (base.traits().irregular) sizes.emplace_back();

  // The third chunk is the first to reuse a half of the staging, and the fourth reuses the other.
  const uint64_t iteration = builder.bytesPerIteration(base);
  if (iteration != 0) sizes.insert(sizes.end(), {{iteration}, {iteration, 1}, {3 * iteration, 1}});
  if (iteration != 0 && !quick)
    sizes.insert(sizes.end(), {{iteration, -1}, {2 * iteration}, {2 * iteration, 1}});

  // These have up to 16 buffers, and a result is collected as many chunks late as there are ranks.
  // A rooted ONE_SHOT has four, or more between two ranks, and its chunks grow eightfold.
  const bool rootedOneShot =
      base.algorithm == Algorithm::kOneShot && base.traits().root != Root::kNone && ranks <= 8;
  if (base.algorithm == Algorithm::kChain || base.algorithm == Algorithm::kPipeline ||
      rootedOneShot) {
    sizes.push_back({(ranks + 40) * iteration, 1});
  }

  // Add a size beyond 32 bits wherever the rounds are few or cheap.
  const bool affordable = iteration == 0 || (!quick && ranks <= 3 && iteration >= 64 * kKiB);
  const bool fitsDisplacements = !base.traits().irregular || ranks <= 64;
  if (affordable && fitsDisplacements) sizes.push_back({4 * kGiB, 1, true});
  return sizes;
}

}  // namespace

bool CaseFilter::includes(Collective collective, Algorithm algorithm) const {
  const auto isAmong = [](auto value, const auto& chosen) {
    return chosen.empty() || std::ranges::find(chosen, value) != chosen.end();
  };
  return isAmong(collective, collectives) && isAmong(algorithm, algorithms);
}

std::vector<Case> casesOf(const CaseFilter& filter, LaunchBuilder& builder) {
  std::mt19937 random(builder.ranks() + builder.stageBytes());
  std::vector<Case> cases;
  const auto addSizesOf = [&](const Case& base) {
    const std::vector<Case> variants = variantsOf(base, builder.ranks());
    for (const Size& size : sizesOf(base, filter, builder)) {
      std::span<const Case> chosen = variants;
      if (filter.quick || size.costly) chosen = chosen.subspan(random() % variants.size(), 1);
      for (Case variant : chosen) {
        variant.count = size.countOf(variant.type);
        const bool hasNoData = variant.collective == Collective::kBarrier || variant.exchanges == 0;
        if (!hasNoData || variant.count == 0) cases.push_back(variant);
      }
    }
  };
  for (size_t collective = 0; collective < kCollectiveTraits.size(); ++collective) {
    for (size_t algorithm = 0; algorithm < kAlgorithmNames.size(); ++algorithm) {
      Case base{static_cast<Collective>(collective), static_cast<Algorithm>(algorithm)};
      if (!isOrdinary(base.collective) || !filter.includes(base.collective, base.algorithm))
        continue;
      if (needsSeveralHosts(base.algorithm) && !builder.hosts().several()) continue;
      addSizesOf(base);
      base.inPlace = true;
      addSizesOf(base);
    }
  }
  std::ranges::shuffle(cases, random);
  return cases;
}

}  // namespace hcomm::inspect
