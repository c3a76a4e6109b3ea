// Seeded random programs, recorded through the public language and also run by a plain interpreter.
#include <cstring>
#include <random>

#include "kernels.h"

namespace hcomm::test {
namespace {

constexpr uint32_t kVariables = 8, kBuffers = 16;
constexpr uint64_t kMemoryBytes = 1 << 16, kBufferBytes = HCOMM_CCU_BUFFER_BYTES;

// The interpreter's whole machine.
struct State {
  std::byte* at(uint64_t offset) { return &memory.at(offset); }

  std::array<uint64_t, kVariables> variables{};
  std::vector<std::byte> memory = std::vector<std::byte>(kMemoryBytes);
  std::vector<std::array<std::byte, kBufferBytes>> buffers{kBuffers};
};

// What a kernel has to work with.
struct Scope {
  LocalAddr at(uint64_t offset) const { return {base.addr + offset, base.token}; }

  Array<Variable> variables{kVariables};
  Array<CcuBuffer> buffers{kBuffers};
  Array<Event> events{kBuffers};
  LocalAddr base;
};

// The same thing said twice.
struct Statement {
  std::function<void(Scope&)> record;
  std::function<void(State&)> interpret;
};

void addWords(std::byte* to, const std::byte* from, uint64_t bytes) {
  for (uint64_t offset = 0; offset < bytes; offset += 4) {
    uint32_t a = 0, b = 0;
    std::memcpy(&a, to + offset, 4), std::memcpy(&b, from + offset, 4);
    a += b;
    std::memcpy(to + offset, &a, 4);
  }
}

template <class Word>
auto compare(uint64_t how, const Word& a, const Word& b) {
  switch (how) {
    case 0: return a == b;
    case 1: return a != b;
    case 2: return a < b;
    case 3: return a <= b;
    case 4: return a > b;
    default: return a >= b;
  }
}

template <class Word>
auto combine(uint64_t how, const Word& a, const Word& b) {
  switch (how) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return a & b;
    case 4: return a | b;
    case 5: return a ^ b;
    case 6: return a << (b & 63);
    case 7: return a >> (b & 63);
    default: return ~a;
  }
}

class Author {
 public:
  explicit Author(uint64_t seed) : random_(seed) {}

  Statement block(int depth) {  // NOLINT(*-no-recursion)
    std::vector<Statement> all(1 + below(depth == 0 ? 24 : 4));
    for (Statement& each : all) each = statement(depth);
    return {[=](Scope& scope) {
              for (const Statement& each : all) each.record(scope);
            },
            [=](State& state) {
              for (const Statement& each : all) each.interpret(state);
            }};
  }

 private:
  // A variable or a constant.
  struct Term {
    Operand in(const Scope& scope) const {
      return index < kVariables ? Operand(scope.variables[index]) : Operand(constant);
    }
    uint64_t in(const State& state) const {
      return index < kVariables ? state.variables[index] : constant;
    }

    uint32_t index;
    uint64_t constant;
  };

  uint32_t below(uint64_t limit) { return random_() % limit; }
  Term term() {
    const uint32_t index = below(kVariables + 3), shift = below(64);
    return {index, random_() >> shift};
  }

  Statement statement(int depth) {  // NOLINT(*-no-recursion)
    switch (below(depth < 3 ? 10 : 7)) {
      case 0:
      case 1:
      case 2: return arithmetic();
      case 3: return word();
      case 4:
      case 5: return transfer();
      case 6: return group();
      case 7: return branch(depth + 1);
      case 8: return repeat(depth + 1);
      default: return callTwice(depth + 1);
    }
  }

  Statement arithmetic() {
    const uint32_t result = below(kVariables), how = below(9);
    const Term a = term(), b = term();
    return {[=](Scope& s) { s.variables[result] = combine(how, a.in(s), b.in(s)); },
            [=](State& s) { s.variables[result] = combine(how, a.in(s), b.in(s)); }};
  }

  Statement word() {
    const uint32_t index = below(kVariables), offset = below(kMemoryBytes - 8);
    if (below(2) == 0) {
      return {[=](Scope& s) { Load(s.variables[index], s.at(offset)); },
              [=](State& s) { std::memcpy(&s.variables[index], s.at(offset), 8); }};
    }
    return {[=](Scope& s) { Store(s.at(offset), s.variables[index]); },
            [=](State& s) { std::memcpy(s.at(offset), &s.variables[index], 8); }};
  }

  // From one half of memory to the other, of a length that depends on a variable.
  Statement transfer() {
    constexpr uint64_t kHalf = kMemoryBytes / 2;
    const uint32_t index = below(kVariables), mask = 1 + below(0xffff), toHalf = below(2);
    const uint64_t to = toHalf * kHalf + 4 * uint64_t{below(4096)};
    const uint64_t from = (1 - toHalf) * kHalf + 4 * uint64_t{below(4096)};
    const bool adds = below(2) == 0;
    return {[=](Scope& s) {
              const Variable bytes = (s.variables[index] & 0x1ffc) + 4;
              adds ? LocalReduce(s.at(to), s.at(from), bytes, hcommUint32, hcommSum, s.events[0],
                                 mask)
                   : LocalCopy(s.at(to), s.at(from), bytes, s.events[0], mask);
              EventWait(s.events[0], mask);
            },
            [=](State& s) {
              const uint64_t bytes = (s.variables[index] & 0x1ffc) + 4;
              adds ? addWords(s.at(to), s.at(from), bytes)
                   : void(std::memcpy(s.at(to), s.at(from), bytes));
            }};
  }

  // Each of two loops has half of memory, and each copy a quarter of that. An iteration adds up
  // two tiles, and may overwrite what a later one reads.
  Statement group() {
    constexpr uint64_t kCopyBytes = kMemoryBytes / 8;
    const uint64_t copies = below(4), firstCloned = below(3), stride = 4 * uint64_t{below(128)};
    const uint64_t bytes = 4 + 4 * uint64_t{below(512)}, iterations = below(6);
    const std::array<uint64_t, 3> offsets{4 * uint64_t{below(800)}, 4 * uint64_t{below(800)},
                                          4 * uint64_t{below(800)}};
    const bool packed = below(2) == 0, counts = below(3) == 0;
    const auto record = [=](Scope& s) {
      const Variable length(bytes);
      std::vector<Loop> loops;
      for (uint32_t loop = 0; loop < 2; ++loop) {
        const uint64_t half = loop * kMemoryBytes / 2;
        const std::array addresses{s.at(half + offsets[0]), s.at(half + offsets[1]),
                                   s.at(half + offsets[2])};
        const std::vector pair{s.buffers[8 * loop], s.buffers[8 * loop + 1]};
        const Event done = s.events[loop];
        const Func body([&] {
          LocalCopy(pair[0], addresses[0], length, done, 1),
              LocalCopy(pair[1], addresses[1], length, done, 2);
          EventWait(done, 3);
          LocalReduce(pair, length, hcommUint32, hcommSum, done), EventWait(done);
          LocalCopy(addresses[2], pair[0], length, done), EventWait(done);
          if (counts) s.variables[0] += 1;
        });
        loops.push_back(packed ? Loop(Variable(iterations | stride << 13), body)
                               : Loop({stride, iterations}, body));
      }
      packed ? LoopGroup(Variable(2ULL << 41 | firstCloned << 48 | copies << 55),
                         Variable(2 | 2 << 10 | kCopyBytes << 21), 8, loops)
             : LoopGroup({copies, firstCloned, kCopyBytes, 2, 2}, 8, loops);
    };
    const auto interpret = [=](State& s) {
      for (uint64_t instance = 0; instance < 8; ++instance) {
        const uint64_t loop = instance / 4, copy = instance % 4;
        if (copy > (loop >= firstCloned ? copies : 0)) continue;
        std::byte* const sum = s.buffers[2 * instance].data();
        std::byte* const other = s.buffers[2 * instance + 1].data();
        for (uint64_t iteration = 0; iteration < iterations; ++iteration) {
          const uint64_t start = instance * kCopyBytes + iteration * stride;
          std::memcpy(sum, s.at(start + offsets[0]), bytes);
          std::memcpy(other, s.at(start + offsets[1]), bytes);
          addWords(sum, other, bytes);
          std::memcpy(s.at(start + offsets[2]), sum, bytes);
          s.variables[0] += counts ? 1 : 0;
        }
      }
    };
    return {record, interpret};
  }

  Statement branch(int depth) {  // NOLINT(*-no-recursion)
    const uint32_t how = below(6);
    const Term a = term(), b = term();
    const Statement then = block(depth), otherwise = block(depth);
    const bool hasElse = below(2) == 0;
    return {[=](Scope& s) {
              CCU_IF(compare(how, a.in(s), b.in(s))) { then.record(s); }
              if (!hasElse) return;
              CCU_ELSE { otherwise.record(s); }
            },
            [=](State& s) {
              if (compare(how, a.in(s), b.in(s))) return then.interpret(s);
              if (hasElse) otherwise.interpret(s);
            }};
  }

  Statement repeat(int depth) {  // NOLINT(*-no-recursion)
    const uint32_t index = below(kVariables);
    const Statement body = block(depth);
    const bool atLeastOnce = below(2) == 0;
    return {[=](Scope& s) {
              Variable times = s.variables[index] & 3, done(0);
              if (atLeastOnce) {
                CCU_DO { body.record(s), done += 1; }
                CCU_WHILE(done < times);  // NOLINT(*-suspicious-semicolon)
              } else {
                CCU_WHILE(done < times) { body.record(s), done += 1; }
              }
            },
            [=](State& s) {
              const uint64_t times =
                  std::max<uint64_t>(s.variables[index] & 3, atLeastOnce ? 1 : 0);
              for (uint64_t done = 0; done < times; ++done) body.interpret(s);
            }};
  }

  Statement callTwice(int depth) {  // NOLINT(*-no-recursion)
    const Statement body = block(depth), between = arithmetic();
    return {[=](Scope& s) {
              const Func func([&] { body.record(s); });
              CallFunc(func), between.record(s), CallFunc(func);
            },
            [=](State& s) { body.interpret(s), between.interpret(s), body.interpret(s); }};
  }

  std::mt19937_64 random_;
};

void checkPrograms(const Rank& self, uint64_t firstSeed, uint64_t count) {
  std::vector<std::byte> memory(kMemoryBytes);
  std::array<uint64_t, kVariables> results{};
  const Granted granted(self, memory), output(self, results);
  for (uint64_t seed = firstSeed; seed < firstSeed + count; ++seed) {
    const Statement program = Author(seed).block(0);
    State state;
    std::mt19937_64 random(~seed);
    for (std::byte& each : state.memory) each = static_cast<std::byte>(random());
    for (uint64_t& each : state.variables) each = random();
    std::ranges::copy(state.memory, memory.begin());

    Words arguments(state.variables.begin(), state.variables.end());
    arguments.insert(arguments.end(), {granted.address, granted.token});
    const Kernel kernel(self, [&] {
      Scope scope;
      for (uint32_t id = 0; id < kVariables; ++id) LoadArg(scope.variables[id], id);
      LoadArg(scope.base.addr, kVariables), LoadArg(scope.base.token, kVariables + 1);
      program.record(scope);
      Store(output.at(), scope.variables);
    });
    ASSERT_CCU(launch(kernel, arguments)) << ", with seed " << seed;
    program.interpret(state);
    ASSERT_EQ(results, state.variables) << "seed " << seed;
    ASSERT_TRUE(memory == state.memory) << "seed " << seed;
  }
  const char* fusion = getenv("HCOMM_CCU_FUSION");
  EXPECT_EQ(self.counter("instructions_fused") != 0, fusion != nullptr && *fusion == '1');
}

TEST(RandomPrograms, MatchAPlainInterpreterFusedUnfusedAndStrict) {
  inEveryMode({.ranks = 1}, [](Rank& self) { checkPrograms(self, 0, 150); });
}

TEST(LongRandomPrograms, MatchAPlainInterpreterFusedUnfusedAndStrict) {
  inEveryMode({.ranks = 1}, [](Rank& self) { checkPrograms(self, 1000, 5000); });
}

}  // namespace
}  // namespace hcomm::test
