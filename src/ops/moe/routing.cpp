#include "ops/moe/routing.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace hcomm::ops {

// A counting sort by expert. It is stable, which orders an expert's rows by rank and then by token.
Routing::Routing(std::vector<uint64_t> tokens, std::span<const int32_t> ids, uint64_t topk,
                 int experts)
    : tokens_(std::move(tokens)),
      mostTokens_(std::ranges::max(tokens_)),
      topk_(topk),
      counts_(experts),
      destinations_(ids.size(), {kNowhere, 0}) {
  const auto forEachId = [&](auto body) {
    for (int rank = 0; rank < ranks(); ++rank) {
      const uint64_t first = rank * mostTokens_ * topk;
      for (uint64_t index = first; index < first + tokens_[rank] * topk; ++index) {
        if (ids[index] != kNowhere) body(index, ids[index]);
      }
    }
  };
  forEachId([&](uint64_t index, int32_t id) {
    if (id < 0 || id >= experts) {
      fail(hcommInvalidArgument, "ids[{}][{}] is {} on rank {}, but must be from -1 to {}",
           index / topk % mostTokens_, index % topk, id, index / topk / mostTokens_, experts - 1);
    }
    ++counts_[id];
  });

  std::vector<Destination> next;  // By expert.
  next.reserve(experts);
  for (int rank = 0; rank < ranks(); ++rank) {
    uint32_t row = 0;
    for (const uint64_t count : countsAt(rank)) {
      next.push_back({rank, row});
      row += count;
    }
  }
  forEachId([&](uint64_t index, int32_t id) {
    destinations_[index] = {next[id].rank, next[id].row++};
  });
}

uint64_t Routing::rowsAt(int rank) const {
  const std::span<const uint64_t> counts = countsAt(rank);
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace hcomm::ops
