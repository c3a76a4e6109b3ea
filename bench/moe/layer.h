// One rank's data in a mixture-of-experts exchange of bfloat16 rows, and who can carry it out.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hcomm_backend.h"
#include "shapes.h"

namespace hcomm::bench {

enum class MoeOperation {
  kA2eE2a,  // a2e and e2a, with the gate. Half of the ranks, or one fewer, are expert ranks.
  kDispatchCombine,  // Dispatch and combine.
};

struct MoeShape {
  MoeOperation operation;
  size_t tokens, hidden, topk;
};

struct Bfloat16 {
  // The benchmark's values are finite.
  static Bfloat16 nearest(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16)};
  }
  float value() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

// The experts change nothing: a round trip returns `rows` as it came, and so does a combine.
class MoeLayer {
 public:
  static constexpr int kLocalExperts = 32;

  MoeLayer(const MoeShape& given, RankInfo where);

  int expertRanks() const { return self.nranks / 2; }
  bool isExpertRank() const {
    return shape.operation == MoeOperation::kA2eE2a && self.rank < expertRanks();
  }
  // Those that send to this expert rank, in slot order.
  std::vector<int> attentionRanks() const;
  size_t capacity() const { return rows.size() / shape.hidden; }

  // What an application writes before the exchange, and reads after it.
  std::span<std::byte> input() { return std::as_writable_bytes(std::span(x).first(elements())); }
  std::span<const std::byte> output() const {
    return std::as_bytes(std::span(y).first(elements()));
  }

  // Sets the input and spoils the outputs. After an exchange, they should have no wrong element.
  void reset();
  uint64_t countWrong() const;

  const MoeShape shape;
  const RankInfo self;
  std::vector<Bfloat16> x, y, rows;
  std::vector<int32_t> ids;
  std::vector<float> weights;

 private:
  struct Origin {
    int rank;
    size_t token;
  };

  size_t elements() const { return isExpertRank() ? 0 : shape.tokens * shape.hidden; }
  std::vector<int32_t> idsOf(int rank) const;

  std::vector<Origin> origins_;  // Of `rows`.
};

class MoeBackend {
 public:
  virtual ~MoeBackend() = default;

  // What really ran, once something has.
  virtual std::string name() const = 0;
  virtual void run() = 0;
  // As Backend::drain().
  virtual void drain() {}
};

using MoeBackends = std::vector<std::unique_ptr<MoeBackend>>;

// Both are collective. The second exists only in a build with MPI.
std::unique_ptr<MoeBackend> makeHcommBackend(MoeLayer& layer, const Engine& engine);
MoeBackends makeMpiBackends(MoeLayer& layer);

}  // namespace hcomm::bench
