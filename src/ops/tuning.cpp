#include "ops/tuning.h"

#include <algorithm>
#include <bit>

#include "core/units.h"

namespace hcomm::ops {

Tuning::Tuning(const Machine& facts)
    : machine(facts),
      twoShotFrom(32 * kKiB / facts.ranks),
      directFrom(facts.privateCacheBytes / 2),
      singleCopyFrom(facts.privateCacheBytes / 2),
      singleCopyTo(facts.sharedCacheBytes / 4),
      streamedFrom(facts.sharedCacheBytes / facts.ranks) {}

uint64_t Tuning::chunkBytes(uint64_t slots, uint64_t directoryBytes) const {
  const uint64_t fitsStage = (machine.stageBytes - directoryBytes) / (2 * slots);
  const uint64_t fitsCache =
      std::max(machine.privateCacheBytes / 4 / std::max<uint64_t>(slots, 2), 16 * kKiB);
  return std::bit_floor(std::min(fitsStage, fitsCache));
}

}  // namespace hcomm::ops
