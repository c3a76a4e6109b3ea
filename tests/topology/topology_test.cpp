// The topology file, as people type it and as editors save it.
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "core/error.h"
#include "core/units.h"
#include "topology/topology_file.h"

namespace hcomm {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

// Each link, with its GB/s and microseconds.
std::string listOf(const Topology& topology) {
  std::string text = fmt::format("{}:", topology.ranks());
  for (int a = 0; a < topology.ranks(); ++a) {
    for (int b = a + 1; b < topology.ranks(); ++b) {
      EXPECT_EQ(topology.reaches(a, b), topology.reaches(b, a));
      if (!topology.reaches(a, b)) continue;
      text += fmt::format(" {}-{}", a, b);
      const LinkCost cost = topology.costOf(b, a);
      if (cost.bytesPerSecond) text += fmt::format(",{:g}GB/s", *cost.bytesPerSecond / 1e9);
      if (cost.latencySeconds) text += fmt::format(",{:g}us", *cost.latencySeconds * 1e6);
    }
  }
  return text;
}

// The list, or the message of the refusal.
std::string outcomeOf(const std::function<Topology()>& read) {
  try {
    return listOf(read());
  } catch (const Error& error) {
    EXPECT_EQ(error.result(), hcommInvalidArgument);
    return error.what();
  }
}

std::string parsed(std::string_view text) {
  return outcomeOf([&] { return parseTopology(text, "t.json"); });
}

std::string asUtf16(std::u16string_view text, bool bigEndian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(bigEndian ? unit >> 8 : unit);
    bytes += static_cast<char>(bigEndian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(TopologyFile, ListsLinksWithTheirCosts) {
  EXPECT_EQ(parsed(R"({"ranks": 3, "links": [[0, 1], [2, 1]]})"), "3: 0-1 1-2");
  EXPECT_EQ(parsed(R"({"ranks": 1, "links": []})"), "1:");
  EXPECT_EQ(parsed(R"({"links": [{"gigabytes_per_second": 12.5, "between": [1, 0]}, [1, 2],
                                 {"between": [0, 2], "latency_microseconds": 0}],
                       "defaults": {"latency_microseconds": 1.5, "gigabytes_per_second": 2e1},
                       "ranks": 3.0})"),
            "3: 0-1,12.5GB/s,1.5us 0-2,20GB/s,0us 1-2,20GB/s,1.5us");
}

TEST(TopologyFile, TakesLinksAwayFromAllOfThem) {
  EXPECT_EQ(parsed(R"({"ranks": 4, "fully_connected": true, "missing_links": [[3, 0], [1, 2]],
                       "defaults": {"gigabytes_per_second": 9},
                       "links": [{"between": [2, 3], "gigabytes_per_second": 1}]})"),
            "4: 0-1,9GB/s 0-2,9GB/s 1-3,9GB/s 2-3,1GB/s");
}

TEST(TopologyFile, HasRoomForEveryLinkOfTheMostRanks) {
  std::string text = R"({"ranks": 384, "links": [)";
  for (int a = 0; a < HCOMM_MAX_RANKS; ++a) {
    for (int b = 0; b < a; ++b) {
      text += fmt::format(
          R"({{"between": [{}, {}], "gigabytes_per_second": {}, "latency_microseconds": 1}},)", a,
          b, a);
    }
  }
  const Topology topology = parseTopology(text + "]}", "t.json");
  EXPECT_FALSE(topology.missingLink());
  EXPECT_EQ(topology.costOf(5, 383).bytesPerSecond, 383e9);
}

TEST(TopologyFile, IsReadHoweverItWasSaved) {
  const std::u16string wide = u"// café 名前 \u010a\r\n{\"ranks\": 2,\r\n\"links\": [[0, 1]]}\r\n";
  for (const std::string& bytes : {
           "\xef\xbb\xbf{\"ranks\": 2,\r\n\t\"links\": [[0, 1]]}\r\n"s,
           "// one\r{\"ranks\": 2, // two\r\"links\": [[0, 1]]}"s,
           "/* caf\xe9 \x93\"\x94 */ {\"ranks\": 2, \"links\": [[0, 1]]} // \xff"s,
           R"({"ranks"/**/:/***/2/* // */, "links": [[0, 1,], /* last */ ], })"s,
           asUtf16(u"\ufeff" + wide, false),
           asUtf16(u"\ufeff" + wide, true),
           asUtf16(wide, false),
           asUtf16(wide, true),
           asUtf16(u"/* *\U0001f600/ */ // \xd83d\n" + wide.substr(wide.find(u'{')), false),
       }) {
    EXPECT_EQ(parsed(bytes), "2: 0-1") << bytes;
  }
}

TEST(TopologyFile, NamesThePlaceAndTheCauseOfAMistake) {
  // The text goes on the second line, after `{"ranks": 4,`.
  const std::vector<std::tuple<std::string, int, std::string>> mistakes{
      {R"("link": []})", 1, R"(unknown key "link"; the keys here are ranks, fully_connected)"},
      {R"("a//b\"\n": 1})", 1, R"(unknown key "a//b\"\n")"},
      {R"("links": [], "ranks": 4})", 14, R"(the key "ranks" is given twice)"},
      {R"("links": "all"})", 10, R"(expected a list of links, found "all")"},
      {R"("links": [0, 1]})", 11, "expected a pair of ranks such as [0, 1], found 0"},
      {R"("links": [[0, 1, 2]]})", 11, "found a list of 3"},
      {R"("links": [[0,1],[2,4]]})", 20, "expected a rank from 0 to 3, found 4"},
      {R"("links": [[-1, 1]]})", 12, "found -1"},
      {R"("links": [[0, 1.5]]})", 15, "found 1.5"},
      {R"("links": [["0", 1]]})", 12, R"(found "0")"},
      {R"("links": [[0, 4294967297]]})", 15, "found 4294967297"},
      {R"("links": [[2, 2]]})", 11, "a link from rank 2 to itself"},
      {R"("links": [[0, 1], [1, 0]]})", 19, "the link between ranks 1 and 0 is named twice"},
      {R"("links": [[0, 1]], "missing_links": [[0, 1]], "fully_connected": true})", 38, "twice"},
      {R"("links": [{}]})", 11, R"(the key "between" is missing)"},
      {R"("missing_links": []})", 1, R"(needs "fully_connected": true)"},
      {R"("fully_connected": 1})", 20, "expected true or false, found 1"},
      {R"("links": [], "defaults": {"gigabytes_per_second": 0}})", 51,
       "positive, finite bandwidth"},
      {R"("links": [], "defaults": {"gigabytes_per_second": 1e305}})", 51, "found 1e305"},
      {R"("links": [], "defaults": {"gigabytes_per_second": "25"}})", 51, R"(found "25")"},
      {R"("links": [], "defaults": {"latency_microseconds": -1}})", 51, "a latency of 0 or more"},
      {R"("links": [], "defaults": {"latency_microseconds": null}})", 51, "found null"},
      {R"("links": [[0, 1] [1, 2]]})", 18, "unexpected '['; expected ']'"},
      {R"("links": [[0"1"]]})", 13, "unexpected string literal"},
      {R"("links": [,]})", 11, "unexpected ','"},
      {R"("links": [[0, 1e999]]})", 15, "number overflow"},
      {R"(links: []})", 1, R"(invalid literal, at "links: []}")"},
      {R"(/* é */ “links”: []})", 9, R"(invalid literal, at "\xe2\x80\x9clinks)"},
      {R"("links": [])", 12, "unexpected end of input"},
      {R"("links": []} x)", 14, R"(at "x")"},
      {R"("links": []} /* )", 14, "this comment is never closed"},
      {"\"links\": []}\0x"s, 13, "a NUL character"}};
  for (const auto& [rest, column, cause] : mistakes) {
    for (const char* start : {"{\"ranks\": 4,\n", "\xef\xbb\xbf{\"ranks\": 4, // x\r\n"}) {
      const std::string message = parsed(start + rest);
      EXPECT_THAT(message,
                  testing::StartsWith(fmt::format(R"("t.json", line 2, column {}: )", column)));
      EXPECT_THAT(message, HasSubstr(cause));
    }
  }
  EXPECT_THAT(parsed(""), HasSubstr("line 1, column 1: unexpected end of input"));
  EXPECT_THAT(parsed("7"), HasSubstr("expected an object, found 7"));
  EXPECT_THAT(parsed("{}"), HasSubstr(R"(the key "ranks" is missing)"));
  EXPECT_THAT(parsed(R"({"ranks": 4})"), HasSubstr(R"(give either "links" or "fully_connected")"));
  EXPECT_THAT(parsed(R"({"ranks": 385})"), HasSubstr("a number of ranks from 1 to 384, found 385"));
}

TEST(TopologyFile, RefusesExcessiveDepthAndSize) {
  EXPECT_THAT(parsed(std::string(100000, '[')), HasSubstr("column 17: nested more than 16 levels"));
  std::string zeros = "[";
  while (zeros.size() < 2 * kMiB) zeros += "0,";
  EXPECT_THAT(parsed(zeros), HasSubstr("more than a million values"));
  EXPECT_THAT(parsed(std::string(16 * kMiB + 1, ' ')), HasSubstr("larger than 16 MiB"));
}

TEST(TopologyFile, MustBeARegularFile) {
  std::string folder = testing::TempDir() + "hcomm-topology-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const auto read = [](const std::string& path) {
    return outcomeOf([&] { return readTopology(path); });
  };
  const std::string file = folder + "/file";
  EXPECT_EQ(read(file),
            fmt::format(R"("{}": cannot read the file: No such file or directory)", file));
  std::ofstream(file) << R"({"ranks": 2, "fully_connected": true})";
  EXPECT_EQ(read(file), "2: 0-1");
  std::filesystem::resize_file(file, 16 * kMiB + 1);
  EXPECT_THAT(read(file), HasSubstr("larger than 16 MiB"));
  EXPECT_THAT(read(folder), HasSubstr("it is a directory"));
  ASSERT_EQ(mkfifo((folder + "/fifo").c_str(), 0600), 0);
  EXPECT_THAT(read(folder + "/fifo"), HasSubstr("not a regular file"));
  EXPECT_THAT(read("/dev/zero"), HasSubstr("not a regular file"));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace hcomm
