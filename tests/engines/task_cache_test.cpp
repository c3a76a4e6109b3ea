#include "engines/aicpu/task_cache.h"

#include <gtest/gtest.h>

namespace hcomm::engines {
namespace {

// Room for three lists, but not four.
class TaskCacheTest : public testing::Test {
 protected:
  static TaskCache::Key key(uint64_t bytes) {
    TaskCache::Key key;
    key.bytes = bytes;
    return key;
  }
  auto insert(uint64_t bytes, const void* owner = nullptr) {
    return cache.insert(key(bytes), owner, list);
  }
  bool holds(uint64_t bytes) { return cache.find(key(bytes)) != nullptr; }

  device::TaskList list{std::vector<device::Task>(1000)};
  TaskCache cache{list.bytes() * 7 / 2};
};

TEST_F(TaskCacheTest, EvictsTheLeastRecentlyUsed) {
  for (const uint64_t bytes : {1, 2, 3}) insert(bytes);
  EXPECT_TRUE(holds(1));
  insert(4);
  EXPECT_FALSE(holds(2));
  EXPECT_TRUE(holds(1) && holds(3) && holds(4));
}

TEST_F(TaskCacheTest, CountsAReuseWithoutTheLockAsAUse) {
  const auto first = insert(1);
  const auto second = insert(2);
  insert(3);
  EXPECT_TRUE(first->reuse());
  insert(4);
  EXPECT_TRUE(first->reuse());
  EXPECT_FALSE(second->reuse());
}

TEST_F(TaskCacheTest, ForgetsOnlyTheListsOfAnOwnerThatGoes) {
  insert(1, &list);
  insert(2, &cache);
  cache.forget(&list);
  EXPECT_FALSE(holds(1));
  EXPECT_TRUE(holds(2));
}

}  // namespace
}  // namespace hcomm::engines
