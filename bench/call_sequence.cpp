#include "call_sequence.h"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace hcomm::bench {
namespace {

// A longer table would take more of the cache from the calls that are timed.
constexpr size_t kMaxSizes = 1024;

// Returns a stride that visits every one of `choices` before it repeats any. Being near the golden
// section, it also spreads the first few visits over the whole range.
size_t strideThrough(size_t choices) {
  auto stride = static_cast<size_t>(choices / std::numbers::phi);
  while (std::gcd(stride, choices) != 1) ++stride;
  return stride;
}

// Every root gets as many turns, and the last size differs from the first, which follows it.
size_t sequenceLength(size_t choices, size_t roots) {
  size_t length = roots;
  while (length < std::min(choices, kMaxSizes) || (choices > 1 && (length - 1) % choices == 0)) {
    length += roots;
  }
  return length;
}

}  // namespace

CallSequence::CallSequence(const Workload& workload, const Shape& full, Buffers buffers,
                           Variation variation, RankInfo self) {
  const Collective& collective = workload.collective;
  // The count argument is what varies, because totals that are close may round to the same call.
  const size_t choices = variation.size ? full.count / 2 + 1 : 1;
  const size_t totalPerCount = full.total / std::max<size_t>(full.count, 1);
  const size_t stride = strideThrough(choices);
  const size_t roots = variation.root && collective.rooted ? self.nranks : 1;

  const size_t length = sequenceLength(choices, roots);
  for (size_t i = 0; i < length; ++i) {
    const size_t count = full.count - i * stride % choices;
    const int root = static_cast<int>(i % roots);
    const size_t ownBlock = self.rank * count * workload.type.bytes;
    calls_.push_back({workload, collective.shape(count * totalPerCount, {self, root}),
                      workload.inPlace ? collective.inPlace(buffers.input, ownBlock) : buffers,
                      root});
  }
}

double CallSequence::meanBytes(uint64_t iterations) const {
  double elements = 0;
  for (uint64_t i = 0; i < iterations; ++i) elements += calls_[i % calls_.size()].total;
  return elements * current().type.bytes / iterations;
}

}  // namespace hcomm::bench
