#include "moe/layer.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace hcomm::bench {
namespace {

constexpr size_t kSpareElements = 4;  // The timer touches whole words.

Bfloat16 elementOf(int rank, size_t token, size_t channel) {
  return Bfloat16::nearest(static_cast<float>((rank * 89 + token * 31 + channel * 7) % 251) + 1);
}

}  // namespace

MoeLayer::MoeLayer(const MoeShape& given, RankInfo where)
    : shape(given),
      self(where),
      x(elements() + kSpareElements),
      y(x.size()),
      ids(idsOf(self.rank)) {
  for (size_t index = 0; index < ids.size(); ++index) {
    weights.push_back(1 / static_cast<float>(index % 13 + 2));
  }
  if (shape.operation == MoeOperation::kA2eE2a) {
    for (const int rank : attentionRanks()) {
      for (size_t token = 0; token < shape.tokens; ++token) origins_.push_back({rank, token});
    }
    const size_t slots = isExpertRank() ? (self.nranks - 1) / expertRanks() : 0;
    rows.resize(slots * shape.tokens * shape.hidden);
    return;
  }
  std::vector<std::vector<Origin>> byExpert(kLocalExperts);
  for (int rank = 0; rank < self.nranks; ++rank) {
    const std::vector<int32_t> theirs = idsOf(rank);
    for (size_t index = 0; index < theirs.size(); ++index) {
      if (theirs[index] / kLocalExperts != self.rank) continue;
      byExpert[theirs[index] % kLocalExperts].push_back({rank, index / shape.topk});
    }
  }
  for (const auto& some : byExpert) origins_.insert(origins_.end(), some.begin(), some.end());
  rows.resize(origins_.size() * shape.hidden);
}

std::vector<int> MoeLayer::attentionRanks() const {
  std::vector<int> ranks;
  for (int rank = self.rank + expertRanks(); isExpertRank() && rank < self.nranks;
       rank += expertRanks()) {
    ranks.push_back(rank);
  }
  return ranks;
}

// Each token gets distinct experts, chosen uniformly at random.
std::vector<int32_t> MoeLayer::idsOf(int rank) const {
  std::mt19937 random(rank + 1);
  std::vector<int32_t> experts(kLocalExperts * self.nranks);
  std::iota(experts.begin(), experts.end(), 0);
  std::vector<int32_t> chosen;
  for (size_t token = 0; token < shape.tokens; ++token) {
    std::shuffle(experts.begin(), experts.end(), random);
    chosen.insert(chosen.end(), experts.begin(), experts.begin() + shape.topk);
  }
  return chosen;
}

void MoeLayer::reset(uint64_t /*seed*/) {
  for (size_t index = 0; index < elements(); ++index) {
    x[index] = elementOf(self.rank, index / shape.hidden, index % shape.hidden);
  }
  std::fill(y.begin(), y.end(), Bfloat16{});
  std::fill(rows.begin(), rows.end(), Bfloat16{});
}

uint64_t MoeLayer::countWrong() const {
  uint64_t wrong = 0;
  for (size_t row = 0; row < origins_.size(); ++row) {
    for (size_t channel = 0; channel < shape.hidden; ++channel) {
      const Bfloat16 expected = elementOf(origins_[row].rank, origins_[row].token, channel);
      wrong += rows[row * shape.hidden + channel].bits != expected.bits ? 1 : 0;
    }
  }
  for (size_t index = 0; index < elements(); ++index) {
    float expected = x[index].value();
    if (shape.operation == MoeOperation::kDispatchCombine) {
      const float* own = &weights[index / shape.hidden * shape.topk];
      expected = std::accumulate(own, own + shape.topk, 0.0F,
                                 [&](float sum, float weight) { return sum + weight * expected; });
    }
    wrong += y[index].bits != Bfloat16::nearest(expected).bits ? 1 : 0;
  }
  return wrong;
}

}  // namespace hcomm::bench
