// hcomm-bench, as a user runs it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "process.h"

namespace hcomm::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

Outcome bench(int nranks, const std::string& options, const std::string& fault = "") {
  Words command{HCOMM_RUN, "-n", std::to_string(nranks)};
  if (!fault.empty()) {
    // LD_PRELOAD cannot hold a path with a space, so it gets only the name. AddressSanitizer
    // objects to any library that is loaded before its own.
    const std::filesystem::path library = FAULTY_LIBRARY;
    const char* searched = std::getenv("LD_LIBRARY_PATH");
    command.insert(command.end(),
                   {"env", "FAULT=" + fault, "LD_PRELOAD=" + library.filename().string(),
                    "LD_LIBRARY_PATH=" + library.parent_path().string() + ":" +
                        (searched != nullptr ? searched : ""),
                    "ASAN_OPTIONS=verify_asan_link_order=0"});
  }
  command.emplace_back(HCOMM_BENCH);
  std::istringstream words(options);
  command.insert(command.end(), std::istream_iterator<std::string>(words), {});
  return Process(command).finish();
}

std::string quick(const std::string& options) { return "-n 1 -w 0 --rounds 1 " + options; }

json resultsOf(int nranks, const std::string& options, const std::string& fault = "") {
  const Outcome outcome = bench(nranks, options + " --format json", fault);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  return json::parse(outcome.output).at("results");
}

std::vector<json> column(const json& results, const char* key) {
  std::vector<json> values;
  for (const json& result : results) values.push_back(result.at(key));
  return values;
}

TEST(Bench, ComparesTheEnginesByDefault) {
  const Outcome outcome = bench(2, quick("-e 2K"));
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.output,
              ContainsRegex("size +HOST +AICPU_TS +AICPU_CacheDisable +CCU_SCHED +CCU_MS +AUTO"));
  EXPECT_THAT(outcome.output, ContainsRegex("2K( +[0-9.]+){6} +0 +AUTO="));
  EXPECT_THAT(outcome.output, HasSubstr("doorbells"));
}

TEST(Bench, PrintsTheColumnsOfNcclTests) {
  const Outcome outcome =
      bench(2, quick("-b 1k -e 1k -d half --collective allgather --engine host --format nccl"));
  EXPECT_THAT(outcome.output,
              ContainsRegex("size +count +type +redop +time +algbw +busbw +#wrong"));
  EXPECT_THAT(outcome.output, ContainsRegex("1024 +256 +float16 +none( +[0-9.]+){3} +0 +HOST"));
}

TEST(Bench, DerivesBandwidthsFromTheTimeAndCountsOneCall) {
  const json result = resultsOf(3, "-b 6K -e 6K --rounds 3 --engine AICPU_TS").at(0);
  const double algbw = result.at("algbw_gbps");
  EXPECT_NEAR(algbw, 6.144 / result.at("time_us").get<double>(), 1e-9);
  EXPECT_NEAR(result.at("busbw_gbps").get<double>(), algbw * 4 / 3, 1e-9);
  EXPECT_EQ(result.at("counters").at("doorbells"), 1);
}

TEST(Bench, MeasuresSizesThatRoundAlikeOnce) {
  const json results = resultsOf(3, quick("-b 1 -e 70 -f 2 --collective alltoall --engine AUTO"));
  EXPECT_THAT(column(results, "size"), ElementsAre(12, 24, 60));
}

TEST(Bench, ChecksEveryCollectiveOnEveryEngineInEveryMode) {
  for (const std::string mode : {"", "--window", "--stream", "--window --stream"}) {
    const json results = resultsOf(3, quick("-b 100 -e 100K -f 1000 --collective all " + mode));
    EXPECT_THAT(results, SizeIs((5 * 2 + 1) * 6)) << mode;
    for (const json& result : results) {
      EXPECT_EQ(result.at("wrong"), result.at("collective") == "barrier" ? json() : json(0));
    }
  }
}

TEST(Bench, ChecksEveryTypeAndOperator) {
  for (const int nranks : {1, 2, 7}) {
    const json results = resultsOf(nranks, quick("-b 1000 -e 1000 -d all -o all --engine AUTO"));
    EXPECT_THAT(results, SizeIs(8 * 8 + 6 * 5));
    EXPECT_THAT(column(results, "wrong"), Each(0)) << nranks << " ranks";
  }
}

TEST(Bench, OneWrongBitOnOneRankFailsTheRun) {
  const Outcome outcome =
      bench(2, quick("-b 100K -e 100K --engine HOST --format json"), "flip-last-bit");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("wrong elements"));
  // Once before the timing, and once after it.
  EXPECT_THAT(column(json::parse(outcome.output).at("results"), "wrong"), ElementsAre(2));
}

TEST(Bench, AnUntouchedOutputIsWrongInEveryElement) {
  const Outcome outcome = bench(2, quick("-b 40 -e 40 --engine HOST"), "do-nothing");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, HasSubstr("wrong elements: 40\n"));
}

TEST(Bench, DoesNotCallUncheckedResultsRight) {
  const json results = resultsOf(2, quick("-e 32 -c 0 --engine HOST"), "flip-last-bit");
  EXPECT_THAT(column(results, "wrong"), ElementsAre(json()));
}

TEST(Bench, NeverShowsAFallbackUnderTheRequestedName) {
  const std::string options = quick("-e 32 --engine CCU_MS");
  EXPECT_THAT(bench(2, options, "fall-back").output, ContainsRegex("32 +->HOST +0"));
  EXPECT_THAT(bench(2, options, "last-rank-falls-back").output, ContainsRegex("32 +->mixed +0"));
  EXPECT_THAT(bench(2, options + " --format nccl", "fall-back").output,
              HasSubstr(" HOST(for:CCU_MS)"));
  const json result = resultsOf(2, options, "fall-back").at(0);
  EXPECT_EQ(result.at("engine"), "HOST");
  EXPECT_EQ(result.at("fallback"), true);
}

TEST(Bench, NamesWhatIsWrongWithTheCommandLineOnce) {
  const std::pair<const char*, const char*> cases[] = {
      {"-b 12Q", "'12Q' is not a size"},
      {"-b 0", "'0' is not a size"},
      {"-e 99999999999G", "'99999999999G' is not a size"},
      {"-b 2K -e 1K", "2K is above --maxbytes 1K"},
      {"-e 999999G", "of memory"},
      {"-f 1", "--stepfactor"},
      {"-n -1", "--iters"},
      {"-d float128", "'float128' is not one of int8,"},
      {"-o sum,bitand", "bitand needs an integer"},
      {"--engine HOST,GPU", "'GPU' is not one of HOST,"},
      {"--collective scan", "'scan' is not one of allreduce,"},
      {"--format xml", "'xml' is not one of compare,"},
      {"--bogus", "--bogus"},
  };
  for (const auto& [options, cause] : cases) {
    const Outcome outcome = bench(2, options);
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(linesOf(outcome.errors), ElementsAre(HasSubstr(cause), HasSubstr("hcomm-run: ")));
  }
}

}  // namespace
}  // namespace hcomm::test
