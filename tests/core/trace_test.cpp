#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "support/collective_case.h"

namespace hcomm::test {
namespace {

namespace fs = std::filesystem;

class Traces : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "hcomm-trace-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    directory = pattern;
  }
  void TearDown() override { fs::remove_all(directory); }

  fs::path directory;
};

TEST_P(Traces, AreWholeJsonPerRankWithCallsTheirPartsAndAnyNameEvenWithoutADestroy) {
  const hcommUniqueId id = newId();
  runProcesses({}, [&](int rank) {
    setenv("HCOMM_TRACE", (directory / "run.json").c_str(), 1);
    hcommConfig_t config = Job{.engine = GetParam()}.config();
    config.commName = "a \"{quoted}\" \\ name\n\xff";
    Rank self{rank, 2, nullptr};
    ASSERT_OK(hcommCommInitRankConfig(&self.comm, 2, id, rank, &config));
    const Stream stream;
    EXPECT_TRUE(passes(self, {.count = 100000}));
    EXPECT_TRUE(passes(self, {.collective = Collective::kAllGather, .count = 3, .stream = stream}));
    ASSERT_OK(rank == 0 ? hcommSend(&rank, 1, hcommInt, 1, self.comm, nullptr)
                        : hcommRecv(&rank, 1, hcommInt, 0, self.comm, nullptr));
  });

  std::map<int, std::multimap<std::string, nlohmann::json>> byRankAndName;
  for (const auto& entry : fs::directory_iterator(directory)) {
    const fs::path& file = entry.path();
    EXPECT_THAT(file.filename().string(),
                testing::MatchesRegex(R"(run\.[0-9a-f]{8}\.rank[01]\.json)"));
    for (const auto& event : nlohmann::json::parse(std::ifstream(file))) {
      byRankAndName[event["pid"]].emplace(event["name"], event);
    }
  }
  ASSERT_EQ(byRankAndName.size(), 2);
  const auto& events = byRankAndName[1];
  EXPECT_EQ(events.find("process_name")->second["args"]["name"],
            "rank 1 of a \"{quoted}\" \\ name\n\uFFFD");
  EXPECT_EQ(events.count("AllGather(count 3, float32)"), 1);
  EXPECT_EQ(events.count("Recv(4 bytes from rank 0, tag 0)"), 2);
  const auto found = events.find("AllReduce(count 100000, float32, sum)");
  ASSERT_NE(found, events.end());
  const nlohmann::json& call = found->second;
  EXPECT_EQ(call["args"]["engine"], GetParam());

  const auto insideCall = [&](const char* name) {
    const auto [first, last] = events.equal_range(name);
    return std::count_if(first, last, [&](const auto& part) {
      const double start = part.second["ts"].template get<double>() - call["ts"].get<double>();
      return start >= 0 && start < call["dur"].get<double>();
    });
  };
  EXPECT_GE(insideCall("wait"), 2);
  EXPECT_GE(
      insideCall(std::string_view(GetParam()).starts_with("CCU") ? "kernel launch" : "reduce"), 1);
}

INSTANTIATE_TEST_SUITE_P(Quick, Traces, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Trace, ThatCannotBeWrittenIsRefused) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    setenv("HCOMM_TRACE", "/proc/nowhere/run.json", 1);
    hcommComm_t comm = nullptr;
    EXPECT_FAILS(hcommCommInitRank(&comm, 2, newId(), 0), hcommInvalidArgument, "HCOMM_TRACE",
                 "/proc/nowhere/run.");
  });
}

}  // namespace
}  // namespace hcomm::test
