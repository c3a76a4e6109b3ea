#include "topology/topology_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/config_json.h"

namespace hcomm {
namespace {

constexpr std::string_view kBandwidthKey = "gigabytes_per_second";
constexpr std::string_view kLatencyKey = "latency_microseconds";

class TopologyReader {
 public:
  explicit TopologyReader(const ConfigText& source) : source_(source) {}

  Topology read(const JsonValue& root) {
    const auto [ranks, full, links, missing, defaults] =
        membersOf<5>(root, {"ranks", "fully_connected", "links", "missing_links", "defaults"});
    if (ranks == nullptr) source_.refuse(root.offset, R"(the key "ranks" is missing)");
    ranks_ = wholeNumber(*ranks, "a number of ranks", 1, HCOMM_MAX_RANKS);
    if (full != nullptr && !full->json.is_boolean()) expected("true or false", *full);
    const bool isFull = full != nullptr && full->json.get<bool>();
    if (!isFull && missing != nullptr) {
      source_.refuse(missing->keyOffset, R"("missing_links" needs "fully_connected": true)");
    }
    if (!isFull && links == nullptr) {
      source_.refuse(root.offset, R"(give either "links" or "fully_connected": true)");
    }
    LinkCost usual;
    if (defaults != nullptr) {
      const auto [bandwidth, latency] = membersOf<2>(*defaults, {kBandwidthKey, kLatencyKey});
      usual = costOf(bandwidth, latency, {});
    }

    Topology topology(ranks_);
    named_ = Topology(ranks_);
    for (const JsonValue& link : itemsOf(links)) addLink(link, usual, topology);
    for (const JsonValue& link : itemsOf(missing)) claimPair(link);
    for (int a = 0; isFull && a < ranks_; ++a) {
      for (int b = 0; b < a; ++b) {
        if (!named_.reaches(a, b)) topology.link(a, b, usual);
      }
    }
    return topology;
  }

 private:
  [[noreturn]] void expected(std::string_view what, const JsonValue& found) const {
    source_.refuse(found.offset,
                   fmt::format("expected {}, found {}", what, found.describe(source_)));
  }

  // Returns the object's member for each of `keys`, or null. Any other key is an error.
  template <size_t N>
  std::array<const JsonValue*, N> membersOf(const JsonValue& object,
                                            const std::array<std::string_view, N>& keys) const {
    if (!object.json.is_object()) expected("an object", object);
    std::array<const JsonValue*, N> members{};
    for (const JsonValue& member : object.items) {
      const size_t index = std::ranges::find(keys, member.key) - keys.begin();
      if (index == N) {
        source_.refuse(member.keyOffset, fmt::format("unknown key {}; the keys here are {}",
                                                     excerptOf(member.key), fmt::join(keys, ", ")));
      }
      if (std::exchange(members[index], &member) != nullptr) {
        source_.refuse(member.keyOffset, fmt::format("the key \"{}\" is given twice", member.key));
      }
    }
    return members;
  }

  std::span<const JsonValue> itemsOf(const JsonValue* list) const {
    if (list == nullptr) return {};
    if (!list->json.is_array()) expected("a list of links", *list);
    return list->items;
  }

  // NaN for a value of another type, which every check below refuses.
  static double numberOf(const JsonValue& value) {
    return value.json.is_number() ? value.json.get<double>() : NAN;
  }

  int wholeNumber(const JsonValue& value, std::string_view what, int least, int most) const {
    const double number = numberOf(value);
    if (number < least || number > most || number != std::floor(number)) {
      expected(fmt::format("{} from {} to {}", what, least, most), value);
    }
    return static_cast<int>(number);
  }

  LinkCost costOf(const JsonValue* bandwidth, const JsonValue* latency, LinkCost cost) const {
    if (bandwidth != nullptr) {
      cost.bytesPerSecond = numberOf(*bandwidth) * 1e9;
      if (*cost.bytesPerSecond <= 0 || !std::isnormal(*cost.bytesPerSecond)) {
        expected("a positive, finite bandwidth", *bandwidth);
      }
    }
    if (latency != nullptr) {
      const double microseconds = numberOf(*latency);
      if (std::isnan(microseconds) || microseconds < 0) {
        expected("a latency of 0 or more", *latency);
      }
      cost.latencySeconds = microseconds / 1e6;
    }
    return cost;
  }

  // Reads a pair of ranks and records it, since a file may name each pair only once.
  std::pair<int, int> claimPair(const JsonValue& pair) {
    if (!pair.json.is_array() || pair.items.size() != 2) {
      expected("a pair of ranks such as [0, 1]", pair);
    }
    const int a = wholeNumber(pair.items[0], "a rank", 0, ranks_ - 1);
    const int b = wholeNumber(pair.items[1], "a rank", 0, ranks_ - 1);
    if (a == b) source_.refuse(pair.offset, fmt::format("a link from rank {} to itself", a));
    if (named_.reaches(a, b)) {
      source_.refuse(pair.offset, fmt::format("the link between ranks {} and {} is named twice; "
                                              "a link works both ways",
                                              a, b));
    }
    named_.link(a, b);
    return {a, b};
  }

  void addLink(const JsonValue& link, LinkCost cost, Topology& topology) {
    const JsonValue* pair = &link;
    if (link.json.is_object()) {
      const auto [between, bandwidth, latency] =
          membersOf<3>(link, {"between", kBandwidthKey, kLatencyKey});
      if (between == nullptr) source_.refuse(link.offset, R"(the key "between" is missing)");
      pair = between;
      cost = costOf(bandwidth, latency, cost);
    }
    const auto [a, b] = claimPair(*pair);
    topology.link(a, b, cost);
  }

  const ConfigText& source_;
  int ranks_ = 0;
  Topology named_{0};  // The pairs that the file has named so far, as present or as missing.
};

}  // namespace

Topology readTopology(const std::string& path) { return parseTopology(readConfigFile(path), path); }

Topology parseTopology(std::string_view text, std::string_view name) {
  const ConfigText source(text, name);
  return TopologyReader(source).read(parseConfigJson(source));
}

}  // namespace hcomm
