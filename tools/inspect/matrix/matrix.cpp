#include "matrix/matrix.h"

#include <algorithm>
#include <random>
#include <set>

namespace hcomm::inspect {
namespace {

// So many bytes, give or take so many elements of whatever type the Case has.
struct Size {
  uint64_t bytes = 0;
  int64_t elements = 0;
  bool costly = false;  // One variant of it is enough.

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
  const Traffic& traffic = base.traffic();
  base.type = traffic.reduces ? DataType::kFloat16 : DataType::kUint8;
  std::vector<Case> cases{base};
  if (traffic.reduces) {
    base.type = DataType::kFloat64;
    base.op = ReduceOp::kPreMulSum;
    cases.push_back(base);
  }
  if (traffic.reduces && needsSeveralHosts(base.algorithm)) {
    base.type = DataType::kFloat8e4m3;  // Its partials are the widest.
    cases.push_back(base);
  }
  if (!base.inPlace) vary(cases, &Case::streamed, {false, true});
  if (traffic.root != Root::kNone) vary(cases, &Case::root, {0, ranks / 2, ranks - 1});
  if (traffic.irregular) {
    vary(cases, &Case::parts,
         {Parts::kEven, Parts::kUneven, Parts::kSparse, Parts::kLopsided, Parts::kScattered});
  }
  if (traffic.batched) {
    const bool empty = base.algorithm == Algorithm::kBarrier;
    vary(cases, &Case::exchanges, empty ? std::set{0} : std::set{1, 3});
  }
  return cases;
}

std::vector<Size> awkwardSizes(const Case& base, Caller& caller, bool quick) {
  const uint64_t ranks = caller.ranks();
  if (base.algorithm == Algorithm::kBarrier) return {{}};
  if (base.algorithm == Algorithm::kInline) {
    return {{0, 1}, {0, 3}, {plan::kInlineBytes / (base.traffic().splitInput ? ranks : 1)}};
  }
  // A cut buffer's blocks are whole cache lines, so these leave some blocks short or empty.
  std::vector<Size> sizes{{0, 1}, {ranks * kCacheLine, 1}};
  if (!quick) sizes.insert(sizes.end(), {{kCacheLine, 1}, {ranks * kCacheLine, -1}});
  if (base.traffic().irregular) sizes.emplace_back();

  // The third chunk is the first to reuse a half of the staging, and the fourth reuses the other.
  const uint64_t turn = caller.bytesPerTurn(base);
  if (turn != 0) sizes.insert(sizes.end(), {{turn}, {turn, 1}, {3 * turn, 1}});
  if (turn != 0 && !quick) sizes.insert(sizes.end(), {{turn, -1}, {2 * turn}, {2 * turn, 1}});

  // Past 32 bits, wherever the rounds are few or cheap.
  const bool affordable = turn == 0 || (!quick && ranks <= 3 && turn >= 64 * kKiB);
  if (affordable) sizes.push_back({4 * kGiB, 1, true});
  return sizes;
}

class Matrix {
 public:
  Matrix(const Selection& selection, Caller& caller)
      : selection_(selection), caller_(caller), random_(caller.ranks() + caller.stageBytes()) {}

  void add(const Case& base) {
    const std::vector<Case> variants = variantsOf(base, caller_.ranks());
    for (const Size& size : sizesOf(base)) {
      if (selection_.quick || size.costly) {
        add(variants[random_() % variants.size()], size);
      } else {
        for (const Case& variant : variants) add(variant, size);
      }
    }
  }

  std::vector<Case> shuffled() {
    std::ranges::shuffle(cases_, random_);
    return std::move(cases_);
  }

 private:
  std::vector<Size> sizesOf(const Case& base) {
    if (selection_.counts.empty()) return awkwardSizes(base, caller_, selection_.quick);
    std::vector<Size> sizes;
    sizes.reserve(selection_.counts.size());
    for (const uint64_t count : selection_.counts) {
      sizes.push_back({0, static_cast<int64_t>(count)});
    }
    return sizes;
  }

  void add(Case variant, Size size) {
    variant.count = size.countOf(variant.type);
    const bool hasNoData = variant.collective == Collective::kBarrier || variant.exchanges == 0;
    if (!hasNoData || variant.count == 0) cases_.push_back(variant);
  }

  const Selection& selection_;
  Caller& caller_;
  std::mt19937 random_;
  std::vector<Case> cases_;
};

}  // namespace

bool Selection::admits(Collective collective, Algorithm algorithm) const {
  const auto isAmong = [](auto value, const auto& chosen) {
    return chosen.empty() || std::ranges::find(chosen, value) != chosen.end();
  };
  return isAmong(collective, collectives) && isAmong(algorithm, algorithms);
}

std::vector<Case> casesOf(const Selection& selection, Caller& caller) {
  Matrix matrix(selection, caller);
  for (size_t collective = 0; collective < kTraffic.size(); ++collective) {
    for (size_t algorithm = 0; algorithm < kAlgorithmNames.size(); ++algorithm) {
      Case base{static_cast<Collective>(collective), static_cast<Algorithm>(algorithm)};
      if (!isOrdinary(base.collective) || !selection.admits(base.collective, base.algorithm))
        continue;
      if (needsSeveralHosts(base.algorithm) && !caller.hosts().several()) continue;
      matrix.add(base);
      base.inPlace = true;
      matrix.add(base);
    }
  }
  return matrix.shuffled();
}

}  // namespace hcomm::inspect
