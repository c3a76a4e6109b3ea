#include "support/collective_case.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "support/reference.h"

namespace hcomm::test {
namespace {

using Bytes = std::vector<std::byte>;
using Sizes = std::vector<size_t>;

// Inputs repeat after so many elements, which keeps the reference cheap. Being prime, it never
// lines up with a chunk, a tile or a cache line.
constexpr size_t kPeriod = 1021;
constexpr size_t kGuardElements = 67;  // Odd, so that buffers have only their element's alignment.
constexpr auto kUntouched = std::byte{0xa5};

// One collective's meaning, written out from its documentation: which elements of each rank's input
// go where. Every rank works out the whole of it from the seed.
class Model {
 public:
  Model(const CollectiveCase& testCase, int ranks) : testCase_(testCase), ranks_(ranks) {}

  bool is(auto... collectives) const { return ((testCase_.collective == collectives) || ...); }
  bool reduces() const {
    return is(Collective::kAllReduce, Collective::kReduce, Collective::kReduceScatter,
              Collective::kReduceScatterv);
  }
  bool hasInput(int rank) const {
    return !is(Collective::kBroadcast, Collective::kScatter) || rank == testCase_.root;
  }
  bool hasOutput(int rank) const {
    return !is(Collective::kReduce, Collective::kGather) || rank == testCase_.root;
  }

  size_t count(int from, int to) const {
    if (is(Collective::kAlltoAllv)) return uneven(from * ranks_ + to);
    if (is(Collective::kAllGatherv)) return uneven(from);
    if (is(Collective::kReduceScatterv)) return uneven(to);
    return testCase_.count;
  }
  size_t sendOffset(int from, int to) const {
    if (is(Collective::kAlltoAllv, Collective::kReduceScatterv)) return scattered(from, to);
    return is(Collective::kReduceScatter, Collective::kScatter, Collective::kAlltoAll)
               ? to * testCase_.count
               : 0;
  }
  size_t recvOffset(int from, int to) const {
    if (is(Collective::kAlltoAllv, Collective::kAllGatherv)) {
      return scattered(testCase_.inPlace ? to : to + 1, from);
    }
    return is(Collective::kAllGather, Collective::kGather, Collective::kAlltoAll)
               ? from * testCase_.count
               : 0;
  }

  Sizes perPeer(auto size) const {
    Sizes sizes(ranks_);
    for (int peer = 0; peer < ranks_; ++peer) sizes[peer] = size(peer);
    return sizes;
  }

 private:
  // A quarter of the parts are empty, and a quarter have the full count.
  size_t uneven(uint64_t part) const {
    std::mt19937_64 random(testCase_.seed * 1000003 + part);
    const uint64_t kind = random() % 4;
    return kind == 0 ? 0 : kind == 1 ? testCase_.count : random() % (testCase_.count + 1);
  }
  // In descending order, with gaps, and differently on each rank.
  size_t scattered(int owner, int block) const {
    return (ranks_ - 1 - (block + owner) % ranks_) * (testCase_.count + 3);
  }

  const CollectiveCase& testCase_;
  int ranks_;
};

// Fills `to` with the periodic `pattern`, starting at its element `phase`.
void tile(std::span<std::byte> to, const Bytes& pattern, size_t phase) {
  for (size_t start = phase % kPeriod * (pattern.size() / kPeriod); !to.empty(); start = 0) {
    const size_t bytes = std::min(to.size(), pattern.size() - start);
    std::memcpy(to.data(), &pattern[start], bytes);
    to = to.subspan(bytes);
  }
}

class Run {
 public:
  Run(const Rank& self, const CollectiveCase& testCase)
      : self_(self),
        testCase_(testCase),
        model_(testCase, self.ranks),
        size_(sizeOf(testCase.type)) {
    for (int rank = 0; rank < self.ranks; ++rank) {
      patterns_.push_back(randomElements(testCase.type, kPeriod, testCase.seed * 512 + rank));
      if (testCase.op == ReduceOp::kPreMulSum) {
        weights_.push_back(randomElements(testCase.type, 1, ~testCase.seed + rank));
      }
    }
    layOut();
  }

  testing::AssertionResult check() {
    const int me = self_.rank;
    if (model_.hasInput(me)) tile({send_, inputElements() * size_}, patterns_[me], 0);
    const Bytes inputBefore(input_.begin(), input_.end());
    const Bytes expected = expectedOutput();

    hcommResult_t result = call();
    if (result == hcommSuccess) result = hcommStreamSynchronize(testCase_.stream);
    if (result != hcommSuccess) return testing::AssertionFailure() << hcommGetLastError(nullptr);
    if (const auto at = firstDifference(testCase_.type, output_, expected)) {
      return testing::AssertionFailure()
             << "wrong at element " << static_cast<ptrdiff_t>(*at - kGuardElements);
    }
    if (!std::ranges::equal(input_, inputBefore)) {
      return testing::AssertionFailure() << "the input changed";
    }
    return testing::AssertionSuccess();
  }

 private:
  size_t inputElements() const {
    return std::ranges::max(model_.perPeer(
        [&](int to) { return model_.sendOffset(self_.rank, to) + model_.count(self_.rank, to); }));
  }
  size_t outputElements() const {
    return std::ranges::max(model_.perPeer([&](int from) {
      return model_.recvOffset(from, self_.rank) + model_.count(from, self_.rank);
    }));
  }

  std::span<std::byte> guarded(std::span<std::byte> arena, Bytes& heap, size_t elements) const {
    const size_t bytes = (elements + 2 * kGuardElements) * size_;
    if (arena.empty()) heap.resize(bytes);
    const auto memory = arena.empty() ? std::span(heap) : arena.first(bytes);
    std::ranges::fill(memory, kUntouched);
    return memory;
  }

  void layOut() {
    const int me = self_.rank;
    const size_t guard = kGuardElements * size_;
    if (testCase_.inPlace && model_.hasInput(me) && model_.hasOutput(me)) {
      output_ =
          guarded(testCase_.outputArena, outputHeap_, std::max(inputElements(), outputElements()));
      const size_t sent = model_.sendOffset(me, me);
      const size_t received = model_.recvOffset(me, me);
      send_ = output_.data() + guard + (received - std::min(sent, received)) * size_;
      recv_ = output_.data() + guard + (sent - std::min(sent, received)) * size_;
      return;
    }
    if (model_.hasInput(me)) {
      input_ = guarded(testCase_.inputArena, inputHeap_, inputElements());
      send_ = input_.data() + guard;
    }
    if (model_.hasOutput(me)) {
      output_ = guarded(testCase_.outputArena, outputHeap_, outputElements());
      recv_ = output_.data() + guard;
    }
  }

  Bytes expectedOutput() const {
    const int me = self_.rank;
    Bytes expected(output_.begin(), output_.end());
    if (!model_.hasOutput(me)) return expected;
    const auto block = [&](int from) {
      return std::span(expected).subspan(
          recv_ - output_.data() + model_.recvOffset(from, me) * size_,
          model_.count(from, me) * size_);
    };
    if (model_.reduces()) {
      std::vector<Bytes> parts(self_.ranks, Bytes(kPeriod * size_));
      for (int from = 0; from < self_.ranks; ++from) {
        tile(parts[from], patterns_[from], model_.sendOffset(from, me));
      }
      tile(block(0), referenceFold(testCase_.type, testCase_.op, parts, weights_), 0);
      return expected;
    }
    for (int from = 0; from < self_.ranks; ++from) {
      if (model_.hasInput(from)) tile(block(from), patterns_[from], model_.sendOffset(from, me));
    }
    return expected;
  }

  hcommResult_t call() {
    if (testCase_.op != ReduceOp::kPreMulSum) {
      const int index = static_cast<int>(testCase_.op);
      return call(static_cast<hcommRedOp_t>(
          index < hcommNumOps ? index : index - hcommNumOps + hcommBitAnd));
    }
    hcommRedOp_t op{};
    EXPECT_OK(hcommRedOpCreatePreMulSum(&op, weights_[self_.rank].data(),
                                        publicType(testCase_.type), hcommScalarHostImmediate,
                                        self_.comm));
    const hcommResult_t result = call(op);
    EXPECT_OK(hcommRedOpDestroy(op, self_.comm));
    return result;
  }

  hcommResult_t call(hcommRedOp_t op) const {
    const int me = self_.rank;
    const size_t count = testCase_.count;
    const int root = testCase_.root;
    const hcommDataType_t type = publicType(testCase_.type);
    const hcommComm_t comm = self_.comm;
    const hcommStream_t stream = testCase_.stream;
    const Sizes sent = model_.perPeer([&](int to) { return model_.count(me, to); });
    const Sizes sentAt = model_.perPeer([&](int to) { return model_.sendOffset(me, to); });
    const Sizes got = model_.perPeer([&](int from) { return model_.count(from, me); });
    const Sizes gotAt = model_.perPeer([&](int from) { return model_.recvOffset(from, me); });
    switch (testCase_.collective) {
      case Collective::kAllReduce:
        return hcommAllReduce(send_, recv_, count, type, op, comm, stream);
      case Collective::kReduce:
        return hcommReduce(send_, recv_, count, type, op, root, comm, stream);
      case Collective::kReduceScatter:
        return hcommReduceScatter(send_, recv_, count, type, op, comm, stream);
      case Collective::kAllGather: return hcommAllGather(send_, recv_, count, type, comm, stream);
      case Collective::kGather: return hcommGather(send_, recv_, count, type, root, comm, stream);
      case Collective::kBroadcast:
        return hcommBroadcast(send_, recv_, count, type, root, comm, stream);
      case Collective::kScatter: return hcommScatter(send_, recv_, count, type, root, comm, stream);
      case Collective::kAlltoAll: return hcommAlltoAll(send_, recv_, count, type, comm, stream);
      case Collective::kReduceScatterv:
        return hcommReduceScatterv(send_, sent.data(), sentAt.data(), recv_, got[me], type, op,
                                   comm, stream);
      case Collective::kAllGatherv:
        return hcommAllGatherv(send_, sent[me], recv_, got.data(), gotAt.data(), type, comm,
                               stream);
      case Collective::kAlltoAllv:
        return hcommAlltoAllv(send_, sent.data(), sentAt.data(), recv_, got.data(), gotAt.data(),
                              type, comm, stream);
      default: return hcommInternalError;
    }
  }

  const Rank& self_;
  const CollectiveCase& testCase_;
  const Model model_;
  const size_t size_;
  std::vector<Bytes> patterns_, weights_;
  Bytes inputHeap_, outputHeap_;
  std::span<std::byte> input_, output_;  // With their guards. In place, there is only the output.
  std::byte* send_ = nullptr;
  std::byte* recv_ = nullptr;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const CollectiveCase& testCase) {
  return out << traitsOf(testCase.collective).name << " of " << testCase.count << ' '
             << nameOf(testCase.type) << ", " << nameOf(testCase.op) << ", root " << testCase.root
             << ", seed " << testCase.seed << (testCase.inPlace ? ", in place" : "")
             << (testCase.inputArena.empty() ? "" : ", input in a window")
             << (testCase.outputArena.empty() ? "" : ", output in a window")
             << (testCase.stream == nullptr ? "" : ", on a stream");
}

testing::AssertionResult passes(const Rank& self, const CollectiveCase& testCase) {
  testing::AssertionResult result = Run(self, testCase).check();
  if (!result) result << " in " << testCase << ", by " << self.lastAlgorithm();
  return result;
}

size_t arenaBytes(const CollectiveCase& testCase, int ranks) {
  const CollectiveTraits& traits = traitsOf(testCase.collective);
  const size_t blocks = traits.splitInput || traits.splitOutput ? ranks : 1;
  return (blocks * (testCase.count + 3) + 2 * kGuardElements) * sizeOf(testCase.type);
}

std::span<std::byte> registeredArena(const Rank& self, size_t bytes) {
  void* memory = nullptr;
  hcommWindow_t window = nullptr;
  EXPECT_OK(hcommMemAlloc(&memory, bytes));
  EXPECT_OK(hcommCommWindowRegister(self.comm, memory, bytes, &window, HCOMM_WIN_COLL_SYMMETRIC));
  return {static_cast<std::byte*>(memory), bytes};
}

hcommDataType_t publicType(DataType type) {
  const int index = static_cast<int>(type);
  return static_cast<hcommDataType_t>(index < hcommNumTypes ? index
                                                            : index - hcommNumTypes + hcommInt16);
}

}  // namespace hcomm::test
