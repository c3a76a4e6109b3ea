// What the ranks of an AllReduceAddRmsNorm must agree on, beyond its signature.
#include <algorithm>
#include <cstring>
#include <string_view>

#include "plan/call_args.h"
#include "plan/norm_table.h"
#include "transport/sync/collective_flags.h"

namespace hcomm::transport {
namespace {

// They travel in the header, after the window offsets.
constexpr size_t kArgsOffset = 2 * kWord;
static_assert(kArgsOffset + sizeof(plan::NormArgs) <= plan::kInlineBytes);

}  // namespace

// Ranks that cut the buffer share the work of updating the residual, which is right only if they
// start from the same. Comparing a sample catches a caller who thinks that each has its own.
void CollectiveFlags::publishNormArgs() {
  const auto table = plan::NormTable::at(normTable_);
  normArgs_ = {table.hidden, table.epsilonBits, 0};
  if (signature_.algorithm() != Algorithm::kOneShot) {
    const uint64_t bytes = signature_.count() * sizeOf(signature_.type());
    normArgs_.residualHash = std::hash<std::string_view>()(
        {toPointer<const char>(table.residual), std::min(bytes, kCacheLine)});
  }
  std::memcpy(&headerOf(rank_).payload[kArgsOffset], &normArgs_, sizeof normArgs_);
}

void CollectiveFlags::compareNormArgs() {
  normTable_ = 0;
  if (restartWith_) return;
  const auto argsOf = [&](int rank) {
    if (rank == rank_) return normArgs_;
    plan::NormArgs args;
    std::memcpy(&args, &headerOf(rank).payload[kArgsOffset], sizeof args);
    return args;
  };
  requireSameArgs(
      ranks_, [&](int rank) { return std::pair(argsOf(rank).hidden, argsOf(rank).epsilonBits); },
      [&](std::pair<uint64_t, uint64_t> given) {
        return fmt::format("AllReduceAddRmsNorm(count {}, hidden {}, epsilon {}, {})",
                           signature_.count(), given.first,
                           plan::NormTable{.epsilonBits = given.second}.epsilon(),
                           nameOf(signature_.type()));
      });
  for (int rank = 1; rank < ranks_; ++rank) {
    if (argsOf(rank).residualHash == argsOf(0).residualHash) continue;
    fail(hcommInvalidUsage, "in {}, the residuals differ on ranks 0 and {}, but must be the same",
         signature_.describe(), rank);
  }
}

}  // namespace hcomm::transport
