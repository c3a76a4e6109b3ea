// The checker's interval map, against one that keeps every byte.
#include "checker/contents.h"

#include <gtest/gtest.h>

#include <random>

namespace hcomm::inspect {
namespace {

TEST(Contents, RunsAreRightAndAsLongAsTheyCanBe) {
  constexpr uint64_t kBytes = 40;
  std::mt19937 random(1);
  Contents contents;
  std::vector<Content> bytes(kBytes);
  for (int iteration = 0; iteration < 2000; ++iteration) {
    const uint64_t address = random() % kBytes;
    const inspect::Run run{Content::users(1, {0, address + random() % 3}),
                           1 + random() % (kBytes - address)};
    contents.assign(address, run);
    for (uint64_t index = 0; index < run.bytes; ++index) {
      bytes[address + index] = run.first.after(index);
    }

    for (uint64_t begin = 0; begin < kBytes; ++begin) {
      uint64_t end = begin;
      while (end < kBytes && bytes[end] == bytes[begin].after(end - begin)) ++end;
      const auto [first, length] = contents.firstRun({begin, kBytes});
      ASSERT_TRUE(first == bytes[begin] && length == end - begin) << "turn " << iteration;
    }
  }
}

}  // namespace
}  // namespace hcomm::inspect
