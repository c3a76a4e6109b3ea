// A warm blocking call makes no allocation.
#include "allocation/allocator.h"
#include "support/collective_case.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

class WarmCalls : public testing::TestWithParam<const char*> {};

hcommResult_t shiftAlongRing(const Rank& self, const void* in, void* out, size_t count) {
  hcommGroupStart();
  hcommSend(in, count, hcommFloat, (self.rank + 1) % self.ranks, self.comm, nullptr);
  hcommRecv(out, count, hcommFloat, (self.rank + self.ranks - 1) % self.ranks, self.comm, nullptr);
  return hcommGroupEnd();
}

std::vector<std::function<hcommResult_t()>> callsOf(const Rank& self, const void* in, void* out,
                                                    size_t count) {
  const hcommComm_t comm = self.comm;
  return {[=] { return shiftAlongRing(self, in, out, count); },
          [=] { return hcommBarrier(comm, nullptr); },
          [=] { return hcommAllReduce(in, out, count, hcommFloat, hcommSum, comm, nullptr); },
          [=] { return hcommReduce(in, out, count, hcommFloat, hcommMax, 1, comm, nullptr); },
          [=] { return hcommReduceScatter(in, out, count, hcommFloat, hcommSum, comm, nullptr); },
          [=] { return hcommAllGather(in, out, count, hcommFloat, comm, nullptr); },
          [=] { return hcommBroadcast(in, out, count, hcommFloat, 0, comm, nullptr); },
          [=] { return hcommAlltoAll(in, out, count, hcommFloat, comm, nullptr); }};
}

// A rank that waits for long makes lists of whom it waits for, so the least of many calls counts.
uint64_t fewestAllocationsOf(const std::function<hcommResult_t()>& call) {
  uint64_t fewest = UINT64_MAX;
  for (int attempt = 0; attempt < 20; ++attempt) {
    hcommResult_t result = hcommSuccess;
    fewest = std::min(fewest, allocationsOf([&] { result = call(); }));
    EXPECT_OK(result);
  }
  return fewest;
}

TEST_P(WarmCalls, AllocateNothing) {
  const PretendManyCores cores;
  for (const int ranks : {2, 3}) {
    runRanks({.ranks = ranks, .engine = GetParam()}, [](Rank& self) {
      constexpr size_t kMost = 20000;
      std::vector<float> in(kMost * self.ranks), out(in.size());
      EXPECT_GT(allocationsOf([&] { in = std::vector<float>(in.size()); }), 0);
      for (const size_t count : {size_t{1}, size_t{1000}, kMost}) {
        int index = 0;
        for (const auto& call : callsOf(self, in.data(), out.data(), count)) {
          EXPECT_EQ(fewestAllocationsOf(call), 0) << "call " << index << " of count " << count;
          ++index;
        }
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Quick, WarmCalls, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
