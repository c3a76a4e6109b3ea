#include "matrix/seating.h"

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

// The partial of `width` hosts from `first`, among those that pair off.
Grouping doubled(const Hosts& hosts, int first, int width) {
  if (width > 1) {
    Grouping lower = doubled(hosts, first, width / 2);
    lower.partials.push_back(doubled(hosts, first + width / 2, width / 2));
    return lower;
  }
  Grouping own{hosts.ranksOn(first)};
  const int beyond = first + static_cast<int>(std::bit_floor<unsigned>(hosts.count()));
  if (beyond < hosts.count()) own.partials.push_back({hosts.ranksOn(beyond)});
  return own;
}

Grouping roundTheRing(const Hosts& hosts, int lastRank) {
  Grouping grouping;
  for (int step = 1; step <= hosts.count(); ++step) {
    const std::vector<int>& ranks = hosts.ranksOn((hosts.of(lastRank) + step) % hosts.count());
    grouping.sources.insert(grouping.sources.end(), ranks.begin(), ranks.end());
  }
  return grouping;
}

std::vector<Delivery> blocksOfRing(const Delivery& whole, const Hosts& hosts) {
  const uint64_t bytes = whole.to.bytes();
  const uint64_t blockBytes = roundUp(ceilDiv(bytes, whole.sources.size()), kCacheLine);
  std::vector<Delivery> blocks;
  for (uint64_t offset = 0; offset < bytes; offset += blockBytes) {
    Delivery& block = blocks.emplace_back(whole);
    block.to = {whole.to.begin + offset, whole.to.begin + std::min(offset + blockBytes, bytes)};
    for (Source& source : block.sources) source.address += offset;
    block.grouping = roundTheRing(hosts, static_cast<int>(offset / blockBytes));
  }
  return blocks;
}

}  // namespace

Seating::Seating(const Setting& setting) : name(setting.trimmed()) {
  const std::vector<int> labels = labelsOf(setting);
  ranks = static_cast<int>(labels.size());
  hosts = Hosts(labels);
  if (!hosts.several() || ranks > HCOMM_MAX_RANKS) {
    setting.refuse(
        "two hosts or more, such as 3+1 or abab, with no more ranks than a communicator can have");
  }
}

std::vector<Seating> usualSeatings(bool quick) {
  std::vector<std::string_view> names{"2+2", "3+1", "1+1+1", "abcab"};
  if (!quick) {
    names.insert(names.end(), {"1+1", "1+4", "2+2+2+2", "1+3+1+2+1", "abcdefcaf", "2+1+1+1+1+1+3",
                               "abcdefghhcac", "8+8"});
  }
  std::vector<Seating> seatings;
  seatings.reserve(names.size());
  for (const std::string_view name : names) seatings.emplace_back(Setting{"--hosts", name});
  return seatings;
}

void expectOrderAcrossHosts(const Case& given, const Hosts& hosts, Call& call) {
  const Traffic& traffic = given.traffic();
  if (!traffic.reduces || !needsSeveralHosts(given.algorithm)) return;
  for (int rank = 0; rank < std::ssize(call); ++rank) {
    std::vector<Delivery>& deliveries = call[rank].deliveries;
    if (deliveries.empty()) continue;
    if (given.algorithm == Algorithm::kDoubling) {
      deliveries.front().grouping =
          doubled(hosts, 0, static_cast<int>(std::bit_floor<unsigned>(hosts.count())));
    } else if (traffic.splitInput || traffic.root != Root::kNone) {
      deliveries.front().grouping = roundTheRing(hosts, rank);
    } else {
      deliveries = blocksOfRing(deliveries.front(), hosts);
    }
  }
}

}  // namespace hcomm::inspect
