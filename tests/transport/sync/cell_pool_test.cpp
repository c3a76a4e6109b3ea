// The memory that sends take among many ranks, and that sharing it costs no peer its progress.
#include <malloc.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "support/collective_case.h"
#include "support/internals.h"

namespace hcomm::test {
namespace {

using transport::Layout;
using Values = std::vector<int>;

const transport::Segment& segmentOf(const Rank& self) { return *internals(self).devComm().segment; }

Values messageOf(size_t count, int from, int to, int number = 0) {
  Values values(count);
  for (size_t at = 0; at < count; ++at) {
    values[at] = static_cast<int>(at * 2654435761U + (number * 512U + from) * 512U + to);
  }
  return values;
}

// Of the whole segment, whether its pages have been written or only reserved.
uint64_t sharedBytesPerRank(const Rank& self) {
  for (const auto& file : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    const std::string name = std::filesystem::read_symlink(file, closed);
    struct stat status {};
    if (name.find(transport::kSegmentFileName) == name.npos) continue;
    EXPECT_EQ(stat(file.path().c_str(), &status), 0);
    return status.st_blocks * 512 / self.ranks;
  }
  ADD_FAILURE() << "the segment is not open";
  return 0;
}

void exchangeWithEachPeerInTurn(const Rank& self, size_t count) {
  for (int step = 1; step < self.ranks; ++step) {
    const int to = (self.rank + step) % self.ranks;
    const int from = (self.rank + self.ranks - step) % self.ranks;
    const Values sent = messageOf(count, self.rank, to);
    Values received(count);
    ASSERT_OK(hcommGroupStart());
    ASSERT_OK(hcommSend(sent.data(), count, hcommInt, to, self.comm, nullptr));
    ASSERT_OK(hcommRecv(received.data(), count, hcommInt, from, self.comm, nullptr));
    ASSERT_OK(hcommGroupEnd());
    ASSERT_TRUE(received == messageOf(count, from, self.rank));
    ASSERT_OK(hcommBarrier(self.comm, nullptr));
  }
}

int64_t kibibytesOf(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) continue;
  int64_t value = 0;
  EXPECT_TRUE(status >> value) << field;
  return value;
}

TEST(LongCellPool, KeepsEachRanksMemoryAboutFlat) {
  for (const int ranks : {8, 16, 32, 128, HCOMM_MAX_RANKS}) {
    runRanks({.ranks = ranks}, [](Rank& self) {
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
      const int64_t tablesBefore = kibibytesOf("VmPTE:");
      const size_t heapBefore = mallinfo2().uordblks;
      exchangeWithEachPeerInTurn(self, 16 * kKiB / sizeof(int));
      if (self.rank == 0) {
        const uint64_t heap = (mallinfo2().uordblks - heapBefore) / kKiB;
        const int64_t tables = kibibytesOf("VmPTE:") - tablesBefore;
        const uint64_t shared = sharedBytesPerRank(self) / kKiB;
        std::cout << self.ranks << " ranks, KiB each: " << shared << " shared, " << heap
                  << " of heap, " << tables << " of page tables\n"
                  << std::flush;
        EXPECT_LE(shared + heap + tables, 5 * kKiB / 2);
      }
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
    });
  }
}

TEST(CellPool, GrowsWithWhatIsInFlightAndNotWithThePeers) {
  runRanks({.ranks = 40, .algorithm = "ONE_SHOT"}, [](Rank& self) {
    const Layout& layout = segmentOf(self).layout();
    exchangeWithEachPeerInTurn(self, layout.cellBlockBytes() * 2 / sizeof(int));
    // Eight blocks are kept, one is lent, and the mailboxes come to less than another.
    EXPECT_LE(sharedBytesPerRank(self), 10 * layout.cellBlockBytes());
    EXPECT_GE(sharedBytesPerRank(self), layout.cellBlockBytes());
  });
}

TEST(CellPool, TakesPagesForWholeCellsOnlyOnceLongMessagesComeThrough) {
  runRanks({.ranks = 4}, [](Rank& self) {
    const Layout& layout = segmentOf(self).layout();
    ASSERT_GT(layout.cellBytes(), 2 * transport::kShortCellBytes);
    exchangeWithEachPeerInTurn(self, transport::kShortCellBytes / sizeof(int));
    ASSERT_OK(hcommBarrier(self.comm, nullptr));
    const uint64_t before = sharedBytesPerRank(self);
    EXPECT_LT(before, layout.cellBlockBytes());
    ASSERT_OK(hcommBarrier(self.comm, nullptr));

    // It is a little too long, so a cell that was written but not reserved would add one page.
    const std::vector<std::byte> sent(transport::kShortCellBytes + 1, std::byte{1});
    std::vector<std::byte> received(sent.size());
    if (self.rank == 0)
      ASSERT_OK(hcommSend(sent.data(), sent.size(), hcommUint8, 1, self.comm, nullptr));
    if (self.rank == 1) {
      ASSERT_OK(hcommRecv(received.data(), sent.size(), hcommUint8, 0, self.comm, nullptr));
      EXPECT_TRUE(received == sent);
    }
    ASSERT_OK(hcommBarrier(self.comm, nullptr));
    EXPECT_EQ(sharedBytesPerRank(self) - before,
              (layout.cellBytes() - transport::kShortCellBytes) / self.ranks);
  });
}

TEST(CellPool, HasRoomForAFullMailboxToEveryPeer) {
  runRanks({.ranks = 12}, [](Rank& self) {
    const size_t count = segmentOf(self).layout().cellBytes() / sizeof(int);
    const auto forEachMessage = [&](int lap, auto body) {
      for (int number = 0; number < int{transport::kMailboxSlots}; ++number) {
        for (int peer = 0; peer < self.ranks; ++peer) body(peer, lap * 100 + number);
      }
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
    };
    for (int lap = 0; lap < 3; ++lap) {
      forEachMessage(lap, [&](int peer, int number) {
        const Values sent = messageOf(count, self.rank, peer, number);
        ASSERT_OK(hcommSend(sent.data(), count, hcommInt, peer, self.comm, nullptr));
      });
      forEachMessage(lap, [&](int peer, int number) {
        Values received(count);
        ASSERT_OK(hcommRecv(received.data(), count, hcommInt, peer, self.comm, nullptr));
        ASSERT_TRUE(received == messageOf(count, peer, self.rank, number));
      });
    }
  });
}

TEST(Layout, GivesEveryMailboxItsOwnPlaceAndOwnerAndNoCellAnOwner) {
  for (const int ranks : {1, 2, 31, 32, 33, 100, HCOMM_MAX_RANKS}) {
    const Layout layout(ranks, 8 * kMiB);
    std::vector<uint64_t> starts{layout.cellBlock(0, 0)};
    for (int from = 0; from < ranks; ++from) {
      for (int to = 0; to < ranks; ++to) {
        starts.push_back(layout.mailbox(from, to));
        ASSERT_EQ(layout.ownerOf(starts.back() + sizeof(transport::Mailbox) - 1), to);
        ASSERT_EQ(layout.ownerOf(layout.cellBlock(from, to) + layout.cellBlockBytes() - 1),
                  std::nullopt);
      }
    }
    std::ranges::sort(starts);
    EXPECT_EQ(starts.back(), layout.cellBlock(0, 0));
    const auto overlap = [](uint64_t a, uint64_t b) { return b - a < sizeof(transport::Mailbox); };
    EXPECT_EQ(std::ranges::adjacent_find(starts, overlap), starts.end()) << ranks;
  }
}

TEST(Layout, KeepsARanksMailboxesWithinFewPageTables) {
  const Layout layout(HCOMM_MAX_RANKS, 8 * kMiB);
  std::set<uint64_t> tables;
  for (int peer = 0; peer < HCOMM_MAX_RANKS; ++peer) {
    tables.insert(layout.mailbox(100, peer) / transport::kHugePage);
    tables.insert(layout.mailbox(peer, 100) / transport::kHugePage);
  }
  EXPECT_LE(tables.size(), HCOMM_MAX_RANKS / 10);
}

}  // namespace
}  // namespace hcomm::test
