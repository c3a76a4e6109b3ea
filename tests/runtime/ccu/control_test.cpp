// The control plane: resources, rounds, launches and tokens.
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>

#include "kernels.h"

namespace hcomm::test {
namespace {

using testing::HasSubstr;
using testing::Not;

hcommCcuResDesc_t descOn(int die) {
  hcommCcuResDesc_t desc = HCOMM_CCU_RES_DESC_INITIALIZER;
  desc.die = die;
  return desc;
}

std::vector<uint32_t> amountsOf(const hcommCcuResDesc_t& desc) {
  return {desc.instructions, desc.variables, desc.addresses,    desc.events,  desc.buffers,
          desc.loopEngines,  desc.missions,  desc.cascCounters, desc.channels};
}

hcommCcuResDesc_t remainingOn(const Rank& self, int die) {
  hcommCcuResDesc_t desc = HCOMM_CCU_RES_DESC_INITIALIZER;
  EXPECT_CCU(hcommCcuQueryRemainResDesc(self.comm, die, &desc));
  return desc;
}

const std::vector<uint32_t> kWholeDie{32768, 3072, 3072, 1024, 1536, 200, 16, 4, 128};

TEST(Kernels, RunTheirFunctionOnlyToRecordItAndFreezeItsArgument) {
  runAlone([](Rank& self) {
    Words memory{0, 0, 5, 0};
    const Granted granted(self, memory);
    uint64_t frozen = 7;
    int runs = 0;
    const Kernel kernel(self, [&] {
      ++runs;
      const Variable launched;
      const Event done;
      LoadArg(launched, 0);
      Store(granted.at(0), frozen);
      Store(granted.at(8), launched);
      LocalCopy(granted.at(24), granted.at(16), 8, done), EventWait(done);
    });
    EXPECT_EQ(runs, 2);
    EXPECT_EQ(memory, (Words{0, 0, 5, 0}));
    frozen = 8;
    for (const uint64_t argument : {100, 200}) {
      EXPECT_CCU(launch(kernel, {argument}));
      EXPECT_EQ(memory, (Words{7, argument, 5, 5}));
    }
    EXPECT_EQ(runs, 2);
    EXPECT_EQ(self.counter("kernels_translated"), 1);
    EXPECT_EQ(self.counter("kernel_launches"), 2);
  });
}

TEST(Kernels, TakeArgumentsBeyondThirteenInFurtherTasks) {
  runAlone([](Rank& self) {
    for (const auto& [count, tasks] : {std::pair(13U, 1), {14U, 2}, {40U, 4}}) {
      Words memory(count), arguments(count);
      std::iota(arguments.begin(), arguments.end(), 1000);
      const Granted granted(self, memory);
      const Kernel kernel(self, [&, count = count] {
        const Array<Variable> all(count);
        for (uint32_t id = count; id-- > 0;) LoadArg(all[id], id);
        Store(granted.at(), all);
      });
      size_t asked = 0;
      EXPECT_CCU(hcommCcuGetTaskArgsNum(kernel, &asked));
      EXPECT_EQ(asked, count);
      EXPECT_FAILS(launch(kernel, Words(count - 1)), HCOMM_CCU_E_PARA, "arguments");
      EXPECT_FAILS(launch(kernel, Words(count + 1)), HCOMM_CCU_E_PARA, "arguments");
      const uint64_t before = self.counter("tasks_executed");
      EXPECT_CCU(launch(kernel, arguments));
      EXPECT_EQ(memory, arguments);
      EXPECT_EQ(self.counter("tasks_executed") - before, tasks);
    }
  });
}

TEST(Kernels, RunInTheOrderIssuedOnStreamsInGroupsAndInGraphs) {
  runAlone([](Rank& self) {
    Words memory(1);
    const Granted granted(self, memory);
    const Stream first, second;
    hcommGraph_t graph = nullptr;
    {
      const Kernel append(self, [&] {
        Variable digits, digit;  // The first keeps its value between launches.
        LoadArg(digit, 0);
        digits = digits * 10 + digit;
        Store(granted.at(), digits);
      });
      ASSERT_OK(hcommStreamBeginCapture(first));
      EXPECT_CCU(launch(append, {9}, first));
      ASSERT_OK(hcommStreamEndCapture(first, &graph));
      for (const uint64_t digit : {1, 2, 3}) {
        EXPECT_CCU(launch(append, {digit}, digit % 2 == 0 ? first : second));
      }
      ASSERT_OK(hcommGroupStart());
      EXPECT_CCU(launch(append, {4}));
      EXPECT_CCU(launch(append, {5}, first));
      ASSERT_OK(hcommGroupEnd());
      ASSERT_OK(hcommGraphLaunch(graph, second));
      ASSERT_OK(hcommGraphLaunch(graph, first));
    }  // Destroying the instance waits for them.
    EXPECT_EQ(amountsOf(remainingOn(self, 0)), kWholeDie);
    EXPECT_OK(hcommStreamSynchronize(first));
    EXPECT_EQ(memory[0], 1234599);
    EXPECT_FAILS(hcommGraphLaunch(graph, nullptr), hcommInvalidArgument, "has been destroyed");
    EXPECT_OK(hcommGraphDestroy(graph));
  });
}

TEST(Resources, AreCountedByADryRunAndGrantedInTheirUnitsOnTheDieOfTheChannels) {
  runAlone([](Rank& self) {
    Channel channel = channelTo(self, 0, 0, 1);
    const Body body = [&] {
      const Array<Variable> variables(17);
      const Array<CcuBuffer> buffers(3);
      const LocalAddr memory;
      CascCntClear(CascCnt());
      EventRecord(Event());
      NotifyRecord(channel, 0);
      for (const uint32_t most : {5, 20}) {
        LoopGroup(variables[0], variables[1], most, {Loop(variables[2], [] {})});
      }
    };
    hcommCcuResDesc_t needs = HCOMM_CCU_RES_DESC_INITIALIZER;
    ASSERT_CCU(hcommCcuKernelQueryResReq(self.comm, recordBody, &body, &needs));
    EXPECT_EQ(needs.die, 1);
    EXPECT_EQ(amountsOf(needs), (std::vector<uint32_t>{8, 18, 1, 1, 3, 20, 1, 1, 1}));
    EXPECT_EQ(remainingOn(self, 1).variables, 3072);
    {
      const Kernel kernel(self, body);
      EXPECT_CCU(hcommCcuChannelRelease(channel));  // The kernel keeps it.
      EXPECT_CCU(launch(kernel));
      EXPECT_EQ(amountsOf(remainingOn(self, 0)), kWholeDie);
      EXPECT_EQ(amountsOf(remainingOn(self, 1)),
                (std::vector<uint32_t>{32760, 3040, 3056, 1008, 1408, 168, 14, 3, 127}));
    }
    EXPECT_EQ(amountsOf(remainingOn(self, 1)), kWholeDie);
  });
}

TEST(Resources, AreRefusedByAFragmentedPoolWhoseTotalWouldDo) {
  const Environment small("HCOMM_CCU_RESOURCES", "buffer=384");
  runAlone([](Rank& self) {
    hcommCcuResDesc_t desc = descOn(0);
    desc.buffers = 128;
    std::array<hcommCcuIns_t, 3> thirds{};
    for (hcommCcuIns_t& third : thirds) ASSERT_CCU(hcommCcuInsCreate(self.comm, &desc, 1, &third));
    EXPECT_CCU(hcommCcuInsDestroy(thirds[0]));
    EXPECT_CCU(hcommCcuInsDestroy(thirds[2]));
    const std::vector<uint32_t> before = amountsOf(remainingOn(self, 0));
    EXPECT_EQ(remainingOn(self, 0).buffers, 128);

    hcommCcuIns_t both = nullptr;
    desc.buffers = 256, desc.variables = 16;
    EXPECT_FAILS(hcommCcuInsCreate(self.comm, &desc, 1, &both), HCOMM_CCU_E_UNAVAIL,
                 "no run of 256 buffer ids, its longest being 128");
    EXPECT_EQ(amountsOf(remainingOn(self, 0)), before);
    desc.die = HCOMM_CCU_ANY_DIE;
    EXPECT_CCU(hcommCcuInsCreate(self.comm, &desc, 1, &both));
    EXPECT_EQ(remainingOn(self, 1).buffers, 128);
    EXPECT_CCU(hcommCcuInsDestroy(thirds[1]));
    EXPECT_EQ(remainingOn(self, 0).buffers, 384);
  });
}

TEST(Resources, AllReturnWithTheirCommunicator) {
  runAlone([](Rank& self) {
    Rank other{0, 1, nullptr};
    ASSERT_OK(hcommCommInitRank(&other.comm, 1, newId(), 0));
    Channel channel = channelTo(other, 0);
    const Body body = [&] { NotifyRecord(channel, 0); };
    const Kernel kernel(other, body);
    EXPECT_FAILS(dryRun(self, body), HCOMM_CCU_E_PARA, "another communicator's");
    ASSERT_OK(hcommCommDestroy(other.comm));
    EXPECT_EQ(amountsOf(remainingOn(self, 0)), kWholeDie);
    EXPECT_EQ(launch(kernel), HCOMM_CCU_E_NOT_FOUND);
    EXPECT_EQ(hcommCcuChannelRelease(channel), HCOMM_CCU_E_NOT_FOUND);
  });
}

TEST(RegistrationRounds, ThatFailLeaveThePoolsAndEarlierKernelsAsTheyWere) {
  runAlone([](Rank& self) {
    Words memory(1);
    const Granted granted(self, memory);
    hcommCcuResDesc_t desc = descOn(0);
    desc.instructions = 100, desc.variables = desc.addresses = 16, desc.buffers = 128,
    desc.missions = 4;
    hcommCcuIns_t instance = nullptr;
    ASSERT_CCU(hcommCcuInsCreate(self.comm, &desc, 1, &instance));
    const auto add = [&](uint32_t buffers, hcommCcuKernel_t& kernel) {
      const Body body = [&] {
        const Array<CcuBuffer> taken(buffers);
        Variable total;
        Store(granted.at(), total += buffers);
      };
      return hcommCcuKernelRegister(instance, "counts", recordBody, &body, &kernel);
    };
    hcommCcuKernel_t early = nullptr, lost = nullptr, late = nullptr;
    EXPECT_FAILS(add(28, early), HCOMM_CCU_E_INTERNAL, "no round is open");
    ASSERT_CCU(hcommCcuKernelRegisterStart(instance));
    EXPECT_FAILS(hcommCcuKernelRegisterStart(instance), HCOMM_CCU_E_INTERNAL, "open already");
    ASSERT_CCU(add(28, early));
    EXPECT_FAILS(launch(early), HCOMM_CCU_E_INTERNAL, "hcommCcuKernelRegisterEnd");
    ASSERT_CCU(hcommCcuKernelRegisterEnd(instance));
    EXPECT_CCU(launch(early));
    const std::vector<uint32_t> before = amountsOf(remainingOn(self, 0));

    ASSERT_CCU(hcommCcuKernelRegisterStart(instance));
    ASSERT_CCU(add(60, lost));
    EXPECT_FAILS(add(60, late), HCOMM_CCU_E_UNAVAIL, "60 buffer ids, and the instance has 40 left");
    EXPECT_EQ(hcommCcuKernelRegisterEnd(instance), HCOMM_CCU_E_INTERNAL);
    EXPECT_EQ(launch(lost), HCOMM_CCU_E_NOT_FOUND);
    EXPECT_EQ(amountsOf(remainingOn(self, 0)), before);

    ASSERT_CCU(hcommCcuKernelRegisterStart(instance));
    ASSERT_CCU(add(100, late));  // All that the first round left.
    ASSERT_CCU(hcommCcuKernelRegisterEnd(instance));
    EXPECT_CCU(launch(late));
    EXPECT_EQ(memory[0], 100);
    EXPECT_CCU(launch(early));
    EXPECT_EQ(memory[0], 56);
  });
}

TEST(ControlPlane, RefusesBadArgumentsAndHarmsNothing) {
  runAlone([](Rank& self) {
    const Kernel kernel(self, [] { LoadArg(Variable(), 0); });
    hcommCcuResDesc_t desc = descOn(2), zeroed{};
    hcommCcuIns_t instance = nullptr;
    Channel channel = channelTo(self, 0);
    uint64_t token = 0;
    size_t length = 0;
    for (const Result result : {
             hcommCcuKernelQueryResReq(self.comm, nullptr, nullptr, &desc),
             hcommCcuKernelQueryResReq(self.comm, recordBody, nullptr, nullptr),
             hcommCcuQueryRemainResDesc(nullptr, 0, &desc),
             hcommCcuInsCreate(self.comm, nullptr, 1, &instance),
             hcommCcuInsDestroy(nullptr),
             hcommCcuKernelLaunch(kernel, nullptr, 1, nullptr),
             hcommCcuGetTaskArgsNum(kernel, nullptr),
             hcommCcuGetMemToken(self.comm, nullptr, 8, &token),
             hcommCcuKernelDisassemble(kernel, nullptr, 8, &length),
         }) {
      EXPECT_EQ(result, HCOMM_CCU_E_PTR);
    }
    for (const Result result : {
             hcommCcuInsCreate(self.comm, &desc, 1, &instance),
             hcommCcuInsCreate(self.comm, &zeroed, 1, &instance),
             hcommCcuInsCreate(self.comm, &desc, 0, &instance),
             hcommCcuQueryRemainResDesc(self.comm, -1, &desc),
             hcommCcuChannelAcquire(self.comm, 0, 0, 0, &channel),
             hcommCcuChannelAcquire(self.comm, 1, 1, 0, &channel),
             hcommCcuChannelAcquire(self.comm, 0, HCOMM_CCU_CHANNEL_TAGS, 0, &channel),
             hcommCcuGetMemToken(self.comm, &token, 0, &token),
             hcommCcuGetMemToken(self.comm, &token, SIZE_MAX, &token),
         }) {
      EXPECT_EQ(result, HCOMM_CCU_E_PARA);
    }
    for (const Result result : {
             hcommCcuInsDestroy(reinterpret_cast<hcommCcuIns_t>(channel)),
             hcommCcuReleaseMemToken(self.comm, 12345),
             launch(kernel, {0}, reinterpret_cast<hcommStream_t>(channel)),
             hcommCcuBuiltinDisassemble(self.comm, nullptr, 0, &length),
         }) {
      EXPECT_EQ(result, HCOMM_CCU_E_NOT_FOUND);
    }
    EXPECT_CCU(dryRun(self, [&] { EXPECT_EQ(launch(kernel, {0}), HCOMM_CCU_E_INTERNAL); }));
    std::array<char, 7> cut{};
    EXPECT_CCU(hcommCcuKernelDisassemble(kernel, cut.data(), cut.size(), &length));
    EXPECT_STREQ(cut.data(), "kernel");
    EXPECT_CCU(launch(kernel, {0}));
  });
}

TEST(Tokens, LastUntilTheyAreReleasedAsOftenAsTheyWereGot) {
  runAlone([](Rank& self) {
    Words memory(1025);
    const Granted granted(self, memory);
    EXPECT_EQ(Granted(self, memory).token, granted.token);
    const Kernel kernel(self, [&] { Store(granted.at(), 1); });
    uint64_t token = 0;
    for (size_t words = 1; words <= 1024; ++words) {
      ASSERT_EQ(hcommCcuGetMemToken(self.comm, memory.data(), words * 8, &token),
                words < 1024 ? HCOMM_CCU_SUCCESS : HCOMM_CCU_E_UNAVAIL);
    }
    EXPECT_CCU(hcommCcuReleaseMemToken(self.comm, granted.token));
    EXPECT_CCU(launch(kernel));
    EXPECT_CCU(hcommCcuReleaseMemToken(self.comm, granted.token));
    EXPECT_EQ(hcommCcuReleaseMemToken(self.comm, granted.token), HCOMM_CCU_E_NOT_FOUND);
    EXPECT_NE(Granted(self, memory).token, granted.token);
    EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_RUNTIME, "has been released");
  });
}

// The token is an argument, a frozen constant, a channel's value and, by mistake, a length.
TEST(Tokens, AppearInNoLogTraceListingOrError) {
  namespace fs = std::filesystem;
  std::string directory = fs::temp_directory_path() / "hcomm-ccu-XXXXXX";
  ASSERT_NE(mkdtemp(directory.data()), nullptr);
  const Environment log("HCOMM_DEBUG", "TRACE"), trace("HCOMM_TRACE", directory + "/trace.json");
  runProcesses({.ranks = 1}, [&](int /*rank*/) {
    testing::internal::CaptureStderr();
    Rank self{0, 1, nullptr};
    hcommConfig_t config = Job{.engine = "CCU_MS"}.config();
    ASSERT_OK(hcommCommInitRankConfig(&self.comm, 1, newId(), 0, &config));
    EXPECT_TRUE(passes(self, {.count = 10000}));
    Words memory(2);
    const Granted granted(self, memory);
    Channel channel = channelTo(self, 0);
    const Kernel kernel(
        self,
        [&] {
          const Variable length;
          const Event done;
          LoadArg(length, 0);
          WriteVariableWithNotify(channel, granted.token, 0, 0), NotifyWait(channel, 0);
          LocalCopy(granted.at(8), granted.at(), length, done), EventWait(done);
        },
        "secretive");
    EXPECT_CCU(launch(kernel, {8}));
    EXPECT_FAILS(launch(kernel, {granted.token}), HCOMM_CCU_E_RUNTIME, "of <token> bytes");
    std::stringstream all;
    all << hcommGetLastError(self.comm) << kernel.listing();
    EXPECT_THAT(all.str(), HasSubstr("= <token>"));
    EXPECT_OK(hcommCommDestroy(self.comm));

    std::stringstream traced;
    traced << std::ifstream(fs::directory_iterator(directory)->path()).rdbuf();
    const std::string logged = testing::internal::GetCapturedStderr();
    EXPECT_THAT(traced.str(), HasSubstr("secretive"));
    EXPECT_THAT(logged, HasSubstr("\"secretive\" has"));
    all << traced.str() << logged;
    for (const auto base : {std::dec, std::hex}) {
      std::stringstream spelt;
      spelt << base << granted.token;
      EXPECT_THAT(all.str(), Not(HasSubstr(spelt.str().substr(4))));
    }
  });
  fs::remove_all(directory);
}

}  // namespace
}  // namespace hcomm::test
