#include "model/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <sstream>

#include "core/error.h"
#include "core/topology_file.h"

namespace hcomm::inspect {

Collective ModelOptions::collective() {
  std::vector<std::string_view> names;
  for (size_t index = 0; index < kTraffic.size(); ++index) {
    const auto each = static_cast<Collective>(index);
    const bool isInternal = each >= Collective::kWindowRegister && each <= Collective::kAfdCreate;
    if (!isInternal) names.push_back(kTraffic[index].name);
  }
  const std::string_view name = names[keyword("--collective", names).value()];
  return static_cast<Collective>(std::ranges::find(kTraffic, name, &Traffic::name) -
                                 kTraffic.begin());
}

Cluster ModelOptions::cluster() {
  const std::optional<Setting> file = find("--topology");
  if (file.has_value() == find("--ranks").has_value()) {
    fail(hcommInvalidArgument, "give either --ranks or --topology");
  }
  Cluster cluster{file ? readTopology(std::string(file->text))
                       : Topology::complete(integer("--ranks", 0, 1, HCOMM_MAX_RANKS))};
  if (const auto staging = find("--staging"))
    cluster.stagingBytes = staging->asBytes(4 * kKiB, kGiB);
  return cluster;
}

Costs ModelOptions::costs() {
  constexpr double kLeastBandwidth = 1e-9;
  Costs costs;
  readCost("--bandwidth", 1e9, kLeastBandwidth, costs.linkBytesPerSecond);
  readCost("--memory", 1e9, kLeastBandwidth, costs.memoryBytesPerSecond);
  readCost("--latency", 1e-6, 0, costs.linkSeconds);
  readCost("--doorbell", 1e-6, 0, costs.doorbellSeconds);
  readCost("--expansion", 1e-6, 0, costs.expansionSeconds);
  return costs;
}

std::optional<Algorithm> ModelOptions::algorithm() {
  const std::optional<size_t> index = keyword("--algorithm", kAlgorithmNames);
  if (!index) return std::nullopt;
  const auto chosen = static_cast<Algorithm>(*index);
  if (needsSeveralHosts(chosen)) {
    fail(hcommInvalidArgument, "{} is for several hosts, but the model is of one", nameOf(chosen));
  }
  return chosen;
}

Case ModelOptions::ordinary(int ranks) {
  Case given{collective()};
  if (given.collective == Collective::kBarrier) return given;
  given.count = count();
  given.type = type(DataType::kFloat32);
  if (given.traits().root != Root::kNone) given.root = integer("--root", 0, 0, ranks - 1);
  return given;
}

DetourCase ModelOptions::detour(int ranks) {
  DetourCase given{collective(), {}, count(), type(DataType::kFloat32)};
  const std::optional<Setting> list = find("--members");
  if (!list) {
    given.members.resize(ranks);
    std::iota(given.members.begin(), given.members.end(), 0);
    return given;
  }
  std::istringstream items(std::string(list->text) + ',');
  for (std::string item; std::getline(items, item, ',');) {
    const size_t dash = item.find('-', 1);
    const auto rankIn = [&](std::string_view text, uint64_t least) {
      return static_cast<int>(Setting{"a rank in --members", text}.asInteger(least, ranks - 1));
    };
    const int first = rankIn(item.substr(0, dash), 0);
    const int last = dash == std::string::npos ? first : rankIn(item.substr(dash + 1), first);
    for (int rank = first; rank <= last; ++rank) {
      if (std::ranges::count(given.members, rank) != 0) {
        fail(hcommInvalidArgument, "rank {} is in --members twice", rank);
      }
      given.members.push_back(rank);
    }
  }
  return given;
}

ops::AfdShape ModelOptions::afd(int ranks) {
  if (ranks < 2) fail(hcommInvalidArgument, "A2e and E2a need at least 2 ranks");
  const uint64_t rowBytes = hidden() * sizeOf(type(DataType::kBfloat16));
  return {.ranks = ranks,
          .expertRanks = static_cast<int>(integer("--expert-ranks", ranks / 2, 1, ranks / 2)),
          .maxTokens = tokens(),
          .depth = 1,
          .sendBytes = rowBytes,
          .returnBytes = rowBytes,
          .gateBytes = integer("--topk", 8, 0, ops::kMostTopk) * sizeof(int32_t)};
}

RoutedCase ModelOptions::routed(const Cluster& cluster) {
  const int ranks = cluster.topology.ranks();
  RoutedCase given{
      .experts = static_cast<int>(integer("--experts", roundUp(256, ranks), ranks, 64 * kKiB)),
      .topk = integer("--topk", 8, 1, ops::kMostTopk),
      .format = {hidden(), type(DataType::kBfloat16)}};
  if (given.experts % ranks != 0) find("--experts")->refuse(fmt::format("a multiple of {}", ranks));
  const bool out = collective() == Collective::kDispatch;
  if (out) {
    given.format.quantisation =
        static_cast<Quantisation>(keyword("--quant", kQuantisationNames).value_or(0));
  }
  const TypeTraits& traits = traitsOf(given.format.type);
  const bool computes = !out || given.format.isQuantised();
  if (computes && (traits.integer || traits.bytes > 4 || (out && traits.bytes == 1))) {
    find("--type")->refuse(out ? "float32, float16 or bfloat16" : "a float of up to 32 bits");
  }

  // The tables list every piece of every row, and every rank works through all ranks' rows.
  constexpr uint64_t kMostPieces = 4 * kMiB;
  const uint64_t pieces = ranks * tokens() * given.topk *
                          ceilDiv(8 * given.topk * given.format.bytes(), cluster.stagingBytes);
  if (pieces > kMostPieces) {
    fail(hcommInvalidArgument,
         "the call moves up to {} rows or pieces of rows, but the model takes {}; give fewer "
         "--tokens",
         pieces, kMostPieces);
  }
  std::mt19937 random;
  given.drawIds(std::vector(ranks, tokens()), random);
  return given;
}

void ModelOptions::requireAllUsed() {
  for (const auto& [name, text] : typed_) {
    if (used_.contains(name)) continue;
    fail(hcommInvalidArgument, "{} does not apply to {}", name, trafficOf(collective()).name);
  }
}

std::optional<Setting> ModelOptions::find(std::string_view name) {
  const auto found = typed_.find(name);
  if (found == typed_.end()) return std::nullopt;
  used_.insert(found->first);
  return Setting{found->first, found->second};
}

uint64_t ModelOptions::integer(std::string_view name, uint64_t fallback, uint64_t least,
                               uint64_t most) {
  const std::optional<Setting> setting = find(name);
  return setting ? setting->asInteger(least, most) : fallback;
}

std::optional<size_t> ModelOptions::keyword(std::string_view name,
                                            std::span<const std::string_view> keywords) {
  const std::optional<Setting> setting = find(name);
  if (!setting) return std::nullopt;
  if (const auto index = setting->indexIn(keywords)) return index;
  setting->refuse(fmt::format("one of {}", fmt::join(keywords, ", ")));
}

void ModelOptions::readCost(std::string_view name, double unit, double least, double& cost) {
  constexpr double kMost = 1e9;
  const std::optional<Setting> setting = find(name);
  if (!setting) return;
  double value = 0;
  const char* const end = setting->text.data() + setting->text.size();
  const auto [stop, error] = std::from_chars(setting->text.data(), end, value);
  if (error != std::errc() || stop != end || !(value >= least && value <= kMost)) {
    setting->refuse(fmt::format("a number from {:g} to {:g}", least, kMost));
  }
  cost = value * unit;
}

DataType ModelOptions::type(DataType fallback) {
  std::array<std::string_view, kTypeTraits.size()> names;
  std::ranges::transform(kTypeTraits, names.begin(), &TypeTraits::name);
  return static_cast<DataType>(keyword("--type", names).value_or(static_cast<size_t>(fallback)));
}

}  // namespace hcomm::inspect
