// hcomm-inspect verify: checks the Plans of the whole matrix, or of a part of it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "commands.h"
#include "matrix/verify_run.h"

namespace hcomm::inspect {
namespace {

using Words = std::vector<std::string>;

// As typed. The library's own parsers read them, so they are spelt and refused as its settings are.
struct Options {
  Words collectives, algorithms, ranks, hosts, counts, stagings;
  bool quick = false;
};

template <class Parse>
auto parseEach(std::string_view option, const Words& words, Parse parse) {
  std::vector<std::invoke_result_t<Parse, Setting>> values;
  for (const std::string& word : words) values.push_back(parse(Setting{option, word}));
  return values;
}

template <class Enum>
std::vector<Enum> parseNames(std::string_view option, const Words& words,
                             std::span<const std::string_view> names) {
  return parseEach(option, words, [&](const Setting& setting) {
    if (const auto index = setting.indexIn(names)) return static_cast<Enum>(*index);
    setting.refuse(fmt::format("one of {}", fmt::join(names, ", ")));
  });
}

CaseFilter filterOf(const Options& options) {
  std::array<std::string_view, kTraffic.size()> collectiveNames;
  std::ranges::transform(kTraffic, collectiveNames.begin(), &Traffic::name);
  return {parseNames<Collective>("--collective", options.collectives, collectiveNames),
          parseNames<Algorithm>("--algorithm", options.algorithms, kAlgorithmNames),
          parseEach("--count", options.counts,
                    [](const Setting& count) { return count.asInteger(0, Signature::kMaxCount); }),
          options.quick};
}

std::vector<int> ranksOf(const Options& options) {
  if (options.ranks.empty() && options.hosts.empty()) return defaultRankCounts();
  return parseEach("--ranks", options.ranks, [](const Setting& ranks) {
    return static_cast<int>(ranks.asInteger(1, HCOMM_MAX_RANKS));
  });
}

std::vector<RankMap> rankMapsOf(const Options& options) {
  if (options.ranks.empty() && options.hosts.empty()) return defaultRankMaps(options.quick);
  return parseEach("--hosts", options.hosts, [](const Setting& hosts) { return RankMap(hosts); });
}

std::vector<uint64_t> stagingsOf(const Options& options) {
  if (!options.stagings.empty()) {
    return parseEach("--staging", options.stagings,
                     [](const Setting& staging) { return staging.asBytes(4 * kKiB, kGiB); });
  }
  // A large count would take millions of rounds in the least staging.
  return options.counts.empty() ? defaultStagings() : std::vector{Config().stagingBytes};
}

void printCalls(const VerifyRun& verifyRun) {
  fmt::print("{:<19}", "Calls checked");
  for (const std::string_view name : kAlgorithmNames) fmt::print(" {:>11}", name);
  for (size_t row = 0; row < kTraffic.size(); ++row) {
    std::string cells;
    bool any = false;
    for (size_t column = 0; column < kAlgorithmNames.size(); ++column) {
      const auto entry =
          verifyRun.calls.find({static_cast<Collective>(row), static_cast<Algorithm>(column)});
      const bool checked = entry != verifyRun.calls.end();
      cells += fmt::format(" {:>11}", checked ? fmt::to_string(entry->second) : "-");
      any |= checked;
    }
    if (any) fmt::print("\n{:<19}{}", kTraffic[row].name, cells);
  }
  fmt::print("\n\n");
}

void verify(const Options& options) {
  const CaseFilter filter = filterOf(options);
  const std::vector<int> rankCounts = ranksOf(options);
  const std::vector<RankMap> rankMaps = rankMapsOf(options);
  const std::vector<uint64_t> stagings = stagingsOf(options);
  VerifyRun verifyRun;
  for (const int ranks : rankCounts) {
    for (const uint64_t staging : stagings) verifyRun.add(filter, ranks, staging);
  }
  Words rankMapNames;
  for (const RankMap& rankMap : rankMaps) {
    rankMapNames.push_back(rankMap.name);
    for (const uint64_t staging : stagings) verifyRun.add(filter, rankMap, staging);
  }
  if (verifyRun.calls.empty()) {
    throw CLI::ValidationError("nothing to check: no chosen algorithm can run any chosen call");
  }

  printCalls(verifyRun);
  if (!rankCounts.empty()) fmt::print("Ranks: {}\n", fmt::join(rankCounts, ", "));
  if (!rankMaps.empty()) fmt::print("Hosts: {}\n", fmt::join(rankMapNames, ", "));
  fmt::print("Bytes of staging: {}\n", fmt::join(stagings, ", "));
  fmt::print("Pairs of consecutive algorithms: {}\n", verifyRun.successions.size());
  for (const Finding& finding : verifyRun.findings) fmt::print("\n{}\n", finding.describe());
  fmt::print("\nCalls: {}. Faults: {}.\n", verifyRun.totalCalls(), verifyRun.findings.size());
  if (!verifyRun.findings.empty()) throw CLI::RuntimeError(kFoundFault);
}

}  // namespace

void addVerify(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(
      "verify", "Prove the Plans free of deadlocks, races, overruns and wrong results");
  const auto addList = [&](const char* name, Words& words, const char* type, const char* help) {
    command.add_option(name, words, help)->delimiter(',')->type_name(type);
  };
  addList("-c,--collective", options->collectives, "NAME", "Such as AllReduce (default: all)");
  addList("-a,--algorithm", options->algorithms, "NAME", "As in HCOMM_ALGO (default: all)");
  addList("-n,--ranks", options->ranks, "N", "Rank counts on one host (default: 1 to 17, and 64)");
  addList("--hosts", options->hosts, "PLACEMENT",
          "Such as 3+1, or abab for each rank's host (default: some on 2 to 8 hosts)");
  addList("--count", options->counts, "N", "Elements per block (default: awkward sizes)");
  addList("--staging", options->stagings, "SIZE",
          "As in HCOMM_BUFFSIZE (default: 4K and 8M; with --count, 8M)");
  command.add_flag("--quick", options->quick, "Fewer sizes, and one variant of the call at each");
  command.callback([options] { verify(*options); });
}

}  // namespace hcomm::inspect
