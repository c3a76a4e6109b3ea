// Structs that begin with their size, as three releases of one header might declare one.
#include "core/sized_struct.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace hcomm {
namespace {

struct OptionsV1 {
  size_t size = sizeof(OptionsV1);
  int32_t depth = 1;  // Four bytes of padding follow.
};

struct OptionsV2 {
  size_t size = sizeof(OptionsV2);
  int32_t depth = 1;
  int64_t budget = 77;
};

struct OptionsV3 {
  size_t size = sizeof(OptionsV3);
  int32_t depth = 1;
  int64_t budget = 77;
  int64_t newest = 0;
};

// The library is of the second release.
constexpr SizedStruct<OptionsV2> kOptions{sizeof(OptionsV1), {}, "OPTIONS_INITIALIZER"};

// Puts a value just before a page that cannot be touched.
class SizedStructs : public testing::Test {
 protected:
  void SetUp() override {
    void* const start =
        mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(start, MAP_FAILED);
    guard_ = static_cast<std::byte*>(start) + page_;
    ASSERT_EQ(mprotect(guard_, page_, PROT_NONE), 0);
  }

  void TearDown() override { munmap(guard_ - page_, 2 * page_); }

  template <class T>
  T* beforeGuardPage(const T& value) {
    return new (guard_ - sizeof value) T(value);
  }

 private:
  const size_t page_ = sysconf(_SC_PAGESIZE);
  std::byte* guard_ = nullptr;
};

TEST_F(SizedStructs, AnOlderOneIsReadToItsEndAndTheRestGetsDefaults) {
  const OptionsV2 read = kOptions.read(beforeGuardPage(OptionsV1{.depth = 5}), "options");
  EXPECT_THAT(read, testing::FieldsAre(sizeof(OptionsV2), 5, 77));
}

TEST_F(SizedStructs, ANewerOneGivesTheFieldsThatWeKnow) {
  const OptionsV3 given{.depth = 5, .budget = 6, .newest = 7};
  EXPECT_THAT(kOptions.read(&given, "options"), testing::FieldsAre(sizeof(OptionsV2), 5, 6));
}

TEST_F(SizedStructs, AnArrayHasTheCallersStride) {
  const auto* older = beforeGuardPage(std::array<OptionsV1, 3>{{{}, {}, {.depth = 9}}});
  EXPECT_THAT(kOptions.readAt(older, 2, "options"), testing::FieldsAre(sizeof(OptionsV2), 9, 77));

  const std::array<OptionsV3, 3> newer{{{}, {}, {.depth = 9, .budget = 8}}};
  EXPECT_THAT(kOptions.readAt(&newer, 2, "options"), testing::FieldsAre(sizeof(OptionsV2), 9, 8));
}

TEST_F(SizedStructs, WritingStopsAtTheShorterVersionsEndAndKeepsTheSize) {
  OptionsV1* older = beforeGuardPage(OptionsV1{});
  kOptions.write(older, {.depth = 3, .budget = 4}, "options");
  EXPECT_THAT(*older, testing::FieldsAre(sizeof(OptionsV1), 3));

  OptionsV3 newer{.newest = 5};
  kOptions.write(&newer, {.depth = 3, .budget = 4}, "options");
  EXPECT_THAT(newer, testing::FieldsAre(sizeof(OptionsV3), 3, 4, 5));
}

TEST_F(SizedStructs, ASizeThatNoReleaseCouldHaveIsRefused) {
  for (const size_t size : {size_t{0}, size_t{8}, size_t{20}, size_t{4104}, SIZE_MAX - 7}) {
    EXPECT_THAT([&] { kOptions.read(beforeGuardPage(size), "options"); },
                testing::ThrowsMessage<Error>(fmt::format(
                    "the size field of options is {}; start from OPTIONS_INITIALIZER", size)));
  }
}

TEST_F(SizedStructs, AnArrayOfDifferentSizesIsRefused) {
  const std::array<OptionsV2, 2> mixed{{{}, {.size = sizeof(OptionsV1)}}};
  EXPECT_THAT(
      [&] { kOptions.readAt(&mixed, 1, "options"); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("16 at index 1, but 24 at index 0")));
}

}  // namespace
}  // namespace hcomm
