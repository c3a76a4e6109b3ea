// Run-time dispatch reaches the code that it claims to.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <set>

#include "device/simd/harness.h"
#include "device/simd/simd.h"
#include "device/simd/targets.h"

namespace hcomm::test {
namespace {

TEST(Dispatch, PicksTheBestTargetThatTheCpuHas) {
  const int64_t available = hwy::SupportedTargets() & simd::compiledTargets();
  EXPECT_EQ(simd::activeTarget(), available & -available);  // Better targets have lower bits.
}

TEST(Dispatch, GivesEveryTargetItsOwnKernels) {
  for (DataType type : allTypes()) {
    for (ReduceOp op : operatorsFor(type)) {
      std::set<simd::FoldKernel> seen = {nullptr};
      onEveryTarget([&] {
        EXPECT_TRUE(seen.insert(simd::foldKernel(type, op)).second)
            << nameOf(type) << ' ' << nameOf(op);
      });
    }
  }
}

}  // namespace
}  // namespace hcomm::test
