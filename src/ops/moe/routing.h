// Where a dispatch sends every rank's tokens. Each rank works it out from all ranks' expert ids.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hcomm::ops {

class Routing {
 public:
  static constexpr int kNowhere = -1;

  // Where one of a token's ids leads.
  struct Destination {
    int32_t rank;
    uint32_t row;  // Among those that `rank` receives.
  };

  // `ids` has a matrix of mostTokens() by `topk` for each rank, of which `tokens` rows count. A bad
  // id is InvalidArgument.
  Routing(std::vector<uint64_t> tokens, std::span<const int32_t> ids, uint64_t topk, int experts);

  int ranks() const { return static_cast<int>(tokens_.size()); }
  uint64_t topk() const { return topk_; }
  uint64_t tokensOf(int rank) const { return tokens_[rank]; }
  uint64_t mostTokens() const { return mostTokens_; }

  std::span<const Destination> destinationsOf(int rank, uint64_t token) const {
    return {&destinations_[(rank * mostTokens_ + token) * topk_], topk_};
  }

  // For each expert of `rank`.
  std::span<const uint64_t> countsAt(int rank) const {
    const size_t local = counts_.size() / tokens_.size();
    return {&counts_[rank * local], local};
  }
  uint64_t rowsAt(int rank) const;

 private:
  std::vector<uint64_t> tokens_;
  uint64_t mostTokens_, topk_;
  std::vector<uint64_t> counts_;  // By expert.
  std::vector<Destination> destinations_;
};

}  // namespace hcomm::ops
