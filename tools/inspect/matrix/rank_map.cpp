#include "matrix/rank_map.h"

#include <algorithm>
#include <bit>
#include <sstream>

namespace hcomm::inspect {
namespace {

std::vector<int> labelsOf(const Setting& setting) {
  const std::string_view text = setting.trimmed();
  const auto isLetter = [](char each) { return each >= 'a' && each <= 'z'; };
  if (std::ranges::all_of(text, isLetter)) return {text.begin(), text.end()};
  std::vector<int> labels;
  std::istringstream sizes(std::string(text) + '+');
  int host = 0;
  for (std::string size; labels.size() <= HCOMM_MAX_RANKS && std::getline(sizes, size, '+');
       ++host) {
    labels.insert(labels.end(), Setting{"a size in --hosts", size}.asInteger(1, HCOMM_MAX_RANKS),
                  host);
  }
  return labels;
}

// The order in which recursive doubling reduces `width` hosts, starting from host `first`. Hosts
// beyond the largest power of two are folded into their partners first.
FoldOrder doublingOrder(const Hosts& hosts, int first, int width) {
  if (width > 1) {
    FoldOrder lower = doublingOrder(hosts, first, width / 2);
    lower.partials.push_back(doublingOrder(hosts, first + width / 2, width / 2));
    return lower;
  }
  FoldOrder own{hosts.ranksOn(first)};
  const int beyond = first + static_cast<int>(std::bit_floor<unsigned>(hosts.count()));
  if (beyond < hosts.count()) own.partials.push_back({hosts.ranksOn(beyond)});
  return own;
}

FoldOrder ringOrder(const Hosts& hosts, int lastRank) {
  FoldOrder foldOrder;
  for (int step = 1; step <= hosts.count(); ++step) {
    const std::vector<int>& ranks = hosts.ranksOn((hosts.of(lastRank) + step) % hosts.count());
    foldOrder.sources.insert(foldOrder.sources.end(), ranks.begin(), ranks.end());
  }
  return foldOrder;
}

std::vector<ExpectedOutput> blocksOfRing(const ExpectedOutput& whole, const Hosts& hosts) {
  const uint64_t bytes = whole.to.bytes();
  const uint64_t blockBytes = roundUp(ceilDiv(bytes, whole.sources.size()), kCacheLine);
  std::vector<ExpectedOutput> blocks;
  for (uint64_t offset = 0; offset < bytes; offset += blockBytes) {
    ExpectedOutput& block = blocks.emplace_back(whole);
    block.to = {whole.to.begin + offset, whole.to.begin + std::min(offset + blockBytes, bytes)};
    for (Source& source : block.sources) source.address += offset;
    block.foldOrder = ringOrder(hosts, static_cast<int>(offset / blockBytes));
  }
  return blocks;
}

}  // namespace

RankMap::RankMap(const Setting& setting) : name(setting.trimmed()) {
  const std::vector<int> labels = labelsOf(setting);
  ranks = static_cast<int>(labels.size());
  hosts = Hosts(labels);
  if (!hosts.several() || ranks > HCOMM_MAX_RANKS) {
    setting.refuse(
        "two hosts or more, such as 3+1 or abab, with no more ranks than a communicator can have");
  }
}

std::vector<RankMap> defaultRankMaps(bool quick) {
  std::vector<std::string_view> names{"2+2", "3+1", "1+1+1", "abcab"};
  if (!quick) {
    names.insert(names.end(), {"1+1", "1+4", "2+2+2+2", "1+3+1+2+1", "abcdefcaf", "2+1+1+1+1+1+3",
                               "abcdefghhcac", "8+8"});
  }
  std::vector<RankMap> rankMaps;
  rankMaps.reserve(names.size());
  for (const std::string_view name : names) rankMaps.emplace_back(Setting{"--hosts", name});
  return rankMaps;
}

void expectOrderAcrossHosts(const Case& given, const Hosts& hosts, Call& call) {
  const CollectiveTraits& traits = given.traits();
  if (!traits.reduces || !needsSeveralHosts(given.algorithm)) return;
  for (int rank = 0; rank < std::ssize(call); ++rank) {
    std::vector<ExpectedOutput>& expected = call[rank].expected;
    if (expected.empty()) continue;
    if (given.algorithm == Algorithm::kDoubling) {
      expected.front().foldOrder =
          doublingOrder(hosts, 0, static_cast<int>(std::bit_floor<unsigned>(hosts.count())));
    } else if (traits.splitInput || traits.root != Root::kNone) {
      expected.front().foldOrder = ringOrder(hosts, rank);
    } else {
      expected = blocksOfRing(expected.front(), hosts);
    }
  }
}

}  // namespace hcomm::inspect
