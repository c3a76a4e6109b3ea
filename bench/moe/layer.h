// One rank's data in a mixture-of-experts exchange of bfloat16 rows.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "bench_driver.h"
#include "hcomm_backend.h"

namespace hcomm::bench {

enum class MoeOperation {
  kA2eE2a,  // The gate is sent too. The first half of the ranks, rounded down, are expert ranks.
  kDispatchCombine,
};

struct MoeShape {
  MoeOperation operation;
  size_t tokens, hidden, topk;
};

struct Bfloat16 {
  // Rounds to nearest even. It need not handle NaN, because the benchmark's values are finite.
  static Bfloat16 nearest(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16)};
  }
  float value() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

// The experts compute nothing: e2a and combine are given `rows` just as they arrived.
class MoeLayer final : public CheckedData {
 public:
  static constexpr int kLocalExperts = 32;

  MoeLayer(const MoeShape& given, RankInfo where);

  int expertRanks() const { return self.nranks / 2; }
  bool isExpertRank() const {
    return shape.operation == MoeOperation::kA2eE2a && self.rank < expertRanks();
  }
  // Returns the attention ranks that send to this expert rank, in slot order.
  std::vector<int> attentionRanks() const;
  size_t capacity() const { return rows.size() / shape.hidden; }

  std::span<std::byte> input() override {
    return std::as_writable_bytes(std::span(x).first(elements()));
  }
  std::span<const std::byte> output() const override {
    return std::as_bytes(std::span(y).first(elements()));
  }
  void reset(uint64_t seed) override;
  uint64_t countWrong() const override;

  const MoeShape shape;
  const RankInfo self;
  std::vector<Bfloat16> x, y;  // This rank's tokens, before and after the exchange.
  std::vector<Bfloat16> rows;  // What this rank's experts receive.
  std::vector<int32_t> ids;
  std::vector<float> weights;

 private:
  struct Origin {
    int rank;
    size_t token;
  };

  size_t elements() const { return isExpertRank() ? 0 : shape.tokens * shape.hidden; }
  std::vector<int32_t> idsOf(int rank) const;

  std::vector<Origin> origins_;  // Where each of `rows` comes from.
};

// It creates a communicator, so every rank must call it.
std::unique_ptr<Backend> makeHcommBackend(MoeLayer& layer, const Engine& engine);

}  // namespace hcomm::bench
