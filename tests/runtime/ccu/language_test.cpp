// What one rank's kernels do, and which of them are refused or stopped.
#include <numeric>

#include "kernels.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

TEST(Language, ComputesWithWrappingWordsAndMovesThemToAndFromMemory) {
  runAlone([](Rank& self) {
    Words memory{UINT64_MAX, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    const Granted granted(self, memory);
    EXPECT_CCU(launch(Kernel(self, [&] {
      const Array<Variable> in(2), out(9);
      Load(in, granted.at());
      out[0] = in[0] + in[1];
      out[1] = 1 - in[1];
      out[2] = in[0] * in[1];
      out[3] = (in[0] & 0xf0) | (in[1] ^ 1);
      out[4] = ~in[1];
      out[5] = 1 << in[1];
      out[6] = in[0] >> 60;
      out[7] = in[0] << 64;
      LocalAddr second = granted.at();
      second.addr += 8;
      Load(out[8], second);
      Store(granted.at(16), out);
      Store(granted.at(88), 77);
    })));
    EXPECT_EQ(memory, (Words{UINT64_MAX, 3, 2, UINT64_MAX - 1, UINT64_MAX - 2, 0xf2, UINT64_MAX - 3,
                             8, 15, 0, 3, 77}));
  });
}

TEST(Language, BranchesRepeatsAndCallsAFuncThatIsEmittedOnce) {
  runAlone([](Rank& self) {
    Words memory(4);
    const Granted granted(self, memory);
    const Kernel kernel(self, [&] {
      const Array<Variable> out(4);
      Variable n, i(0);
      for (uint32_t index = 0; index < out.size(); ++index) out[index] = 0;
      CCU_IF(n < 2) { out[0] = 10; }
      CCU_ELSE CCU_IF(n + 1 == 3) { out[0] = 20; }
      CCU_ELSE { out[0] = 30; }
      CCU_WHILE(i * i < n) { i += 1; }  // The product is computed anew for each test.
      out[1] = i;
      CCU_DO { out[2] += 1; }
      CCU_WHILE(out[2] < n);  // NOLINT(*-suspicious-semicolon)
      const Func inner([&] { out[3] += 4321; });
      const Func outer([&] { CallFunc(inner), CallFunc(inner); });
      CCU_IF(n > 100) { CallFunc(outer); }  // It is recorded here, and not run.
      CallFunc(outer);
      CallFunc(inner);
      Store(granted.at(), out);
      LoadArg(n, 0);  // Hoisted.
    });
    for (const auto& [n, expected] :
         {std::pair(0, Words{10, 0, 1, 12963}), {2, {20, 2, 2, 12963}}, {50, {30, 8, 50, 12963}}}) {
      EXPECT_CCU(launch(kernel, {static_cast<uint64_t>(n)}));
      EXPECT_EQ(memory, expected);
    }
    const std::string listing = kernel.listing();
    ASSERT_THAT(listing, testing::HasSubstr("+ 4321"));
    EXPECT_EQ(listing.find("+ 4321"), listing.rfind("+ 4321"));
  });
}

TEST(Language, ClearsOnlyTheAwaitedBitsAndReportsAWaitThatCannotEnd) {
  runAlone([](Rank& self) {
    const Kernel kernel(self, [] {
      const Event event;
      EventRecord(event, 0b0111);
      EventWait(event, 0b0001);
      EventWait(event, 0b0010);
      EventWait(event, 0b1101);
    });
    const std::string line = "language_test.cpp:" + std::to_string(__LINE__ - 2);
    EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_RUNTIME, "\"tested\"", "instruction 3", line,
                 "missing bits 0x9");
  });
}

// Four loops, of which the last three have three more copies. Each instance moves two words, one in
// each iteration, through a buffer and an event of its own, and adds to a count.
void checkThirteenInstances(const Rank& self, bool packed) {
  constexpr uint64_t kLoops = 4, kFirstCloned = 1, kCopies = 3, kIterations = 2;
  constexpr uint64_t kStride = 16, kCopyOffset = 40, kLoopOffset = 200;
  Words from(kLoops * kLoopOffset / 8), to(from.size() + 2), expected(to.size());
  std::iota(from.begin(), from.end(), 1);
  const Granted source(self, from), target(self, to);
  const Kernel kernel(self, [&] {
    const Array<CcuBuffer> buffers(16);
    const Array<Event> events(16);
    Variable length(8), iterations(0), loopCfg, parallelCfg, offsetCfg, lastOutput;
    LoadArg(loopCfg, 0), LoadArg(parallelCfg, 1), LoadArg(offsetCfg, 2);
    std::vector<Loop> loops;
    std::vector<LocalAddr> outputs;
    for (uint32_t loop = 0; loop < kLoops; ++loop) {
      const LocalAddr input = source.at(loop * kLoopOffset);
      const LocalAddr& output = outputs.emplace_back(target.at(loop * kLoopOffset));
      const Func body([&] {
        LocalCopy(buffers[loop], input, length, events[loop]);
        EventWait(events[loop]);
        LocalCopy(output, buffers[loop], length, events[loop]);
        EventWait(events[loop]);
        if (loop % 2 == 1) iterations += 1;  // So that only the other two can be fused.
      });
      loops.push_back(packed ? Loop(loopCfg, body) : Loop({kStride, kIterations}, body));
    }
    packed ? LoopGroup(parallelCfg, offsetCfg, 13, loops)
           : LoopGroup({kCopies, kFirstCloned, kCopyOffset, 4, 4}, 13, loops);
    Store(target.at(from.size() * 8), iterations);
    lastOutput = outputs.back().addr;
    Store(target.at(from.size() * 8 + 8), lastOutput - target.address);
  });
  ASSERT_CCU(launch(kernel,
                    {kIterations | kStride << 13, kLoops << 41 | kFirstCloned << 48 | kCopies << 55,
                     4 | 4 << 10 | kCopyOffset << 21}));

  // Where each instance starts, in words.
  for (const size_t first : {0, 25, 30, 35, 40, 50, 55, 60, 65, 75, 80, 85, 90}) {
    for (const size_t word : {first, first + 2}) expected[word] = word + 1;
  }
  expected[from.size()] = 8 * kIterations;
  expected.back() = 3 * kLoopOffset;  // The registers themselves have not moved.
  EXPECT_EQ(to, expected);
}

TEST(LoopGroup, RunsThirteenInstancesInItsFixedForm) {
  inEveryMode({.ranks = 1}, [](Rank& self) { checkThirteenInstances(self, false); });
}

TEST(LoopGroup, RunsThirteenInstancesInItsPackedForm) {
  inEveryMode({.ranks = 1}, [](Rank& self) { checkThirteenInstances(self, true); });
}

TEST(LoopGroup, KeepsTheIterationsBeforeOneThatLeavesItsToken) {
  inEveryMode({.ranks = 1}, [](Rank& self) {
    Words from{1, 2, 3, 4}, to(4);
    const Granted source(self, from), target(self, std::span(to).first(3));
    const Kernel kernel(self, [&] {
      const LocalAddr input = source.at(), output = target.at();
      const Variable length(8);
      const Event done;
      const Func body([&] { LocalCopy(output, input, length, done), EventWait(done); });
      LoopGroup({}, 1, {Loop({8, 4}, body)});
    });
    EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_RUNTIME, "8 bytes at offset 24 is outside its token");
    EXPECT_EQ(to, (Words{1, 2, 3, 0}));
  });
}

void checkReductions(const Rank& self, DataType type, ReduceOp op, hcommRedOp_t publicOp) {
  constexpr size_t kCount = 301;
  const uint64_t bytes = kCount * sizeOf(type);
  const uint32_t sources = 2 + (static_cast<int>(type) + static_cast<int>(op)) % 7;
  std::vector<std::vector<std::byte>> inputs;
  std::vector<std::byte> memory;
  for (uint32_t source = 0; source < sources; ++source) {
    inputs.push_back(randomElements(type, kCount, source));
    memory.insert(memory.end(), inputs.back().begin(), inputs.back().end());
  }
  const Granted granted(self, memory);
  EXPECT_CCU(launch(Kernel(self, [&] {
    const Array<CcuBuffer> buffers(sources);
    const Event done;
    std::vector<CcuBuffer> list;
    for (uint32_t source = 0; source < sources; ++source) {
      LocalCopy(list.emplace_back(buffers[source]), granted.at(source * bytes), bytes, done);
      EventWait(done);
    }
    LocalReduce(list, bytes, publicType(type), publicOp, done, 1);
    LocalReduce(granted.at(), granted.at(bytes), bytes, publicType(type), publicOp, done, 2);
    EventWait(done, 3);
    LocalCopy(granted.at(bytes), buffers[0], bytes, done);
    EventWait(done);
  })));
  EXPECT_CCU(hcommCcuReleaseMemToken(self.comm, granted.token));
  const auto block = [&](size_t index) { return std::span(memory).subspan(index * bytes, bytes); };
  EXPECT_EQ(firstDifference(type, block(0), referenceFold(type, op, std::span(inputs).first(2))),
            std::nullopt);
  EXPECT_EQ(firstDifference(type, block(1), referenceFold(type, op, inputs)), std::nullopt);
}

TEST(Reductions, MatchTheReferenceForEveryTypeAndOperatorInMemoryAndInBuffers) {
  runAlone([](Rank& self) {
    constexpr std::array kOps{hcommSum, hcommProd,   hcommMax,   hcommMin,
                              hcommAvg, hcommBitAnd, hcommBitOr, hcommBitXor};
    for (size_t index = 0; index < kTypeTraits.size() * kOps.size(); ++index) {
      const auto type = static_cast<DataType>(index / kOps.size());
      const auto op = static_cast<ReduceOp>(index % kOps.size());
      SCOPED_TRACE(std::string(nameOf(type)) + " " + std::string(nameOf(op)));
      if (appliesTo(op, type)) checkReductions(self, type, op, kOps[index % kOps.size()]);
    }
  });
}

struct Mistake {
  Result code;
  const char* message;
  Body body;
};

void inLoop(const Body& body) { LoopGroup({}, 1, {Loop({0, 1}, body)}); }

void reduceBuffers(const std::vector<CcuBuffer>& buffers, hcommRedOp_t op = hcommSum) {
  LocalReduce(buffers, 4, hcommFloat32, op, Event());
}

std::vector<CcuBuffer> someOfNine(std::initializer_list<uint32_t> indices) {
  const Array<CcuBuffer> nine(9);
  std::vector<CcuBuffer> some;
  for (const uint32_t index : indices) some.push_back(nine[index]);
  return some;
}

TEST(Recording, RefusesEachMistakeWithItsCode) {
  runAlone([](Rank& self) {
    Channel near = channelTo(self, 0, 0, 0), far = channelTo(self, 0, 1, 1);
    const Body nothing = [] {};
    std::optional<Event> stale;
    EXPECT_CCU(dryRun(self, [&] { stale.emplace(); }));
    const std::vector<Mistake> mistakes{
        {HCOMM_CCU_E_PARA, "maxLoopNum is 0",
         [&] {
           LoopGroup({}, 0, {Loop({0, 1}, nothing)});
         }},
        {HCOMM_CCU_E_PARA, "maxLoopNum is 129",
         [&] {
           LoopGroup({}, 129, {Loop({0, 1}, nothing)});
         }},
        {HCOMM_CCU_E_PARA, "has 4 instances",
         [&] {
           LoopGroup({3}, 3, {Loop({0, 1}, nothing)});
         }},
        {HCOMM_CCU_E_PARA, "cloneLoopOffset",
         [&] {
           LoopGroup({0, 2}, 1, {Loop({0, 1}, nothing)});
         }},
        {HCOMM_CCU_E_PARA, "iterNum",
         [&] {
           LoopGroup({}, 1, {Loop({0, 8192}, nothing)});
         }},
        {HCOMM_CCU_E_PARA, "only one group",
         [&] {
           const Loop loop({0, 1}, nothing);
           LoopGroup({}, 1, {loop}), LoopGroup({}, 1, {loop});
         }},
        {HCOMM_CCU_E_PARA, "two dies", [&] { NotifyRecord(near, 0), NotifyRecord(far, 0); }},
        {HCOMM_CCU_E_PARA, "not 1", [] { reduceBuffers(someOfNine({0})); }},
        {HCOMM_CCU_E_PARA, "not 9",
         [] {
           reduceBuffers(someOfNine({0, 1, 2, 3, 4, 5, 6, 7, 8}));
         }},
        {HCOMM_CCU_E_PARA, "not consecutive",
         [] {
           reduceBuffers(someOfNine({0, 2}));
         }},
        {HCOMM_CCU_E_PARA, "one Array", [] { reduceBuffers(std::vector<CcuBuffer>(2)); }},
        {HCOMM_CCU_E_PARA, "does not apply",
         [] {
           reduceBuffers(someOfNine({0, 1}), hcommBitOr);
         }},
        {HCOMM_CCU_E_PARA, "not argument 1",
         [] { LoadArg(Variable(), 0), LoadArg(Variable(), 2); }},
        {HCOMM_CCU_E_PARA, "mask", [] { EventWait(Event(), 0); }},
        {HCOMM_CCU_E_PARA, "notify slot 4", [&] { NotifyWait(near, 4); }},
        {HCOMM_CCU_E_PARA, "variable slot", [&] { GetResByChannel(near, 4); }},
        {HCOMM_CCU_E_PARA, "added to", [] { Address() *= 2; }},
        {HCOMM_CCU_E_PARA, "call itself",
         [] {
           std::optional<Func> again;
           CallFunc(again.emplace([&] { CallFunc(*again); }));
         }},
        {HCOMM_CCU_E_PTR, "NULL", [] { NotifyRecord(nullptr, 0); }},
        {HCOMM_CCU_E_PTR, "null", [] { Write(nullptr, {}, LocalAddr(), 1, Event()); }},
        {HCOMM_CCU_E_NOT_FOUND, "another recording", [&] { EventWait(*stale); }},
        {HCOMM_CCU_E_NOT_FOUND, "beyond its Array", [] { EventWait(Array<Event>(2)[2]); }},
        {HCOMM_CCU_E_UNAVAIL, "1536 buffer", [] { Array<CcuBuffer>{1537}; }},
        {HCOMM_CCU_E_UNAVAIL, "32768 instruction",
         [] {
           Variable count;
           for (int line = 0; line < 32768; ++line) count += 1;
         }},
        {HCOMM_CCU_E_NOT_SUPPORT, "Loop", [] { inLoop([] { EventRecord(Event()); }); }},
        {HCOMM_CCU_E_NOT_SUPPORT, "Loop", [&] { inLoop([&] { NotifyRecord(near, 0); }); }},
        {HCOMM_CCU_E_NOT_SUPPORT, "Loop", [&] { inLoop([&] { NotifyWait(near, 0); }); }},
        {HCOMM_CCU_E_INTERNAL, "CCU_IF", [] { inLoop([] { CCU_IF(Variable() == 0){}; }); }},
        {HCOMM_CCU_E_INTERNAL, "CCU_WHILE", [] { inLoop([] { CCU_WHILE(Variable() == 0){}; }); }},
        {HCOMM_CCU_E_INTERNAL, "a Loop cannot", [&] { inLoop([&] { inLoop(nothing); }); }},
        {HCOMM_CCU_E_INTERNAL, "CallFunc", [&] { inLoop([&] { CallFunc(nothing); }); }},
        {HCOMM_CCU_E_INTERNAL, "after a CCU_IF", [] { CCU_ELSE{}; }},
        {HCOMM_CCU_E_INTERNAL, "after a CCU_DO", [] { CCU_DO{}; }},
        {HCOMM_CCU_E_INTERNAL, "inside a block", [] { hcommCcuBeginWhile(); }},
        {HCOMM_CCU_E_INTERNAL, "no block", [] { hcommCcuEnd(); }},
        {HCOMM_CCU_E_INTERNAL, "thrown", [] { throw std::runtime_error("thrown"); }},
    };
    for (const auto& [code, message, body] : mistakes)
      EXPECT_FAILS(dryRun(self, body), code, message);

    EXPECT_FAILS(EventRecord(*stale), HCOMM_CCU_E_PTR, "nothing is being recorded");
    EXPECT_FAILS(dryRun(self, [] { EventWait(Event(), 0), inLoop([] { CCU_ELSE{}; }); }),
                 HCOMM_CCU_E_PARA, "language_test.cpp");  // The first one counts.
  });
}

TEST(Recording, RefusesOnlyWhatTheFirstGenerationLacks) {
  const std::vector<Body> lacked{
      [] { Variable() = Variable() - Variable(); },
      [] { Variable() = Variable() + 1; },
      [] { Variable() = ~Variable(); },
      [] { CCU_IF(Variable() < 1){}; },
      [] { CCU_WHILE(Variable() == Variable()){}; },
      [] { CascCntClear(CascCnt()); },
  };
  runAlone([&](Rank& self) {
    for (const Body& body : lacked) EXPECT_CCU(dryRun(self, body));
  });
  const Environment first("HCOMM_CCU_GENERATION", "1");
  runAlone([&](Rank& self) {
    for (const Body& body : lacked) {
      EXPECT_FAILS(dryRun(self, body), HCOMM_CCU_E_NOT_SUPPORT, "generation 1");
    }
    Words memory(1);
    const Granted granted(self, memory);
    EXPECT_CCU(launch(Kernel(self, [&] {
      Variable total(0), step(3);
      CCU_WHILE(12 != total) {
        inLoop([&] { total += step; });
      }
      Store(granted.at(), total);
    })));
    EXPECT_EQ(memory[0], 12);
  });
}

// Each body gets 8192 bytes of memory, and is run in a communicator of its own.
using Misstep = std::pair<const char*, std::function<void(const Granted&)>>;

void expectFaults(const std::vector<Misstep>& missteps) {
  runProcesses({.ranks = 1}, [&](int /*rank*/) {
    for (const Misstep& misstep : missteps) {
      Rank self{0, 1, nullptr};
      ASSERT_OK(hcommCommInitRank(&self.comm, 1, newId(), 0));
      Words memory(1024);
      const Granted granted(self, memory);
      const Kernel kernel(self, [&] { misstep.second(granted); });
      EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_RUNTIME, misstep.first, "language_test.cpp:");
      EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_RUNTIME, misstep.first);
      EXPECT_OK(hcommCommDestroy(self.comm));
    }
  });
}

// Two copies of a Loop that moves a word into a buffer and back.
void bounceTwice(const Granted& memory, uint32_t size, LoopGroupConfig config) {
  const Array<CcuBuffer> buffers(size), others(9);
  const Array<Event> events(size), more(9);
  const LocalAddr word = memory.at();
  const Variable length(8);
  const Func body([&] {
    LocalCopy(buffers[0], word, length, events[0]), EventWait(events[0]);
    LocalCopy(word, buffers[0], length, events[0]), EventWait(events[0]);
  });
  LoopGroup(config, 2, {Loop({8, 50}, body)});
}

void runPackedGroup(uint64_t parallelCfg, const Granted& /*memory*/) {
  LoopGroup(Variable(parallelCfg), Variable(0), 2, {Loop({0, 1}, [] {})});
}

TEST(Running, StopsAtWhatTheHardwareLeavesUndefined) {
  const Environment quiet("HCOMM_DEBUG", "NONE");
  expectFaults({
      {"a transfer of 0 bytes", [](auto& m) { LocalCopy(m.at(), m.at(8), 0, Event()); }},
      {"a transfer of 268435457",
       [](auto& m) { LocalCopy(m.at(), m.at(), (256 << 20) + 1, Event()); }},
      {"4097 bytes do not fit", [](auto& m) { LocalCopy(CcuBuffer(), m.at(), 4097, Event()); }},
      {"offset 8185 is outside", [](auto& m) { LocalCopy(m.at(8185), m.at(), 8, Event()); }},
      {"offset -1 is outside", [](auto& m) { Load(Variable(), m.at(-1)); }},
      {"16 bytes at offset 8184", [](auto& m) { Store(m.at(8184), Array<Variable>(2)); }},
      {"not one that rank 0",
       [](auto& m) {
         Store({m.at().addr, Variable(0)}, 1);
       }},
      {"not one that rank 0",
       [](auto& m) {
         Store({m.at().addr, Variable(m.token ^ 4096)}, 1);
       }},
      {"no multiple of int32",
       [](auto& m) { LocalReduce(m.at(), m.at(64), 6, hcommInt32, hcommSum, Event()); }},
      {"overlap", [](auto& m) { LocalReduce(m.at(), m.at(4), 8, hcommInt32, hcommSum, Event()); }},
      {"buffer 2 of an Array of 2",
       [](auto& m) {
         bounceTwice(m, 2, {1, 0, 4096, 2, 1});
       }},
      {"event 2 of an Array of 2",
       [](auto& m) {
         bounceTwice(m, 2, {1, 0, 4096, 1, 2});
       }},
      {"run 3 instances", std::bind_front(runPackedGroup, 1ULL << 41 | 2ULL << 55)},
      {"run 2 loops, but holds 1", std::bind_front(runPackedGroup, 2ULL << 41)},
  });
}

TEST(StrictMode, ReportsEachMissingWaitThatOtherwisePassesByLuck) {
  const auto copy = [](const Granted& m, uint64_t to, uint64_t from, const Event& done = {}) {
    LocalCopy(m.at(to), m.at(from), 8, done);
    return done;
  };
  const std::vector<Misstep> missteps{
      {"reads the output of", [&](auto& m) { copy(m, 8, 0), EventWait(copy(m, 16, 8)); }},
      {"reads the output of", [&](auto& m) { copy(m, 8, 0), Load(Variable(), m.at(12)); }},
      {"overwrites the input of", [&](auto& m) { copy(m, 8, 0), Store(m.at(), 1); }},
      {"overwrites the output of", [&](auto& m) { copy(m, 8, 0), copy(m, 8, 16); }},
      {"shares event bits", [&](auto& m) { EventWait(copy(m, 24, 16, copy(m, 8, 0))); }},
      {"comes before the end of", [&](auto& m) { copy(m, 8, 0); }},
      {"set already",
       [&](auto& m) {
         const Event early;
         EventRecord(early), EventWait(copy(m, 8, 0, early));
       }},
      {"no EventWait has covered",
       [](auto& m) {
         bounceTwice(m, 2, {1, 0, 4096, 0, 1});
       }},
      {"shares event bits",
       [](auto& m) {
         bounceTwice(m, 2, {1, 0, 4096, 1, 0});
       }},
  };
  runAlone([&](Rank& self) {
    Words memory(1024);
    const Granted granted(self, memory);
    for (const Misstep& each : missteps)
      EXPECT_CCU(launch(Kernel(self, [&] { each.second(granted); })));
  });
  const Environment strict("HCOMM_CCU_STRICT", "1"), quiet("HCOMM_DEBUG", "NONE");
  expectFaults(missteps);
}

TEST(StrictMode, OrdersInstancesByItsSeed) {
  const auto orderFor = [](const char* strict, const char* seed) {
    const Environment mode("HCOMM_CCU_STRICT", strict), seeded("HCOMM_CCU_SEED", seed);
    Rank self{0, 1, nullptr};
    EXPECT_OK(hcommCommInitRank(&self.comm, 1, newId(), 0));
    Words memory(1);
    const Granted granted(self, memory);
    EXPECT_CCU(launch(Kernel(self, [&] {
      Variable digits(0);
      std::vector<Loop> loops;
      for (int digit = 1; digit <= 9; ++digit) {
        loops.push_back(Loop({0, 1}, [&] { digits *= 10, digits += digit; }));
      }
      LoopGroup({}, 9, loops);
      Store(granted.at(), digits);
    })));
    EXPECT_OK(hcommCommDestroy(self.comm));
    return std::to_string(memory[0]);
  };
  runProcesses({.ranks = 1}, [&](int /*rank*/) {
    const std::string plain = orderFor("0", "1"), one = orderFor("1", "1");
    EXPECT_EQ(plain, "123456789");
    EXPECT_TRUE(std::ranges::is_permutation(one, plain)) << one;
    EXPECT_EQ(one, orderFor("1", "1"));
    EXPECT_NE(one, orderFor("1", "2"));
  });
}

}  // namespace
}  // namespace hcomm::test
