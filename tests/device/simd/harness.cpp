#include "device/simd/harness.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <system_error>

#include "device/simd/simd.h"
#include "device/simd/targets.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

constexpr std::byte kGuard{0xa5};
constexpr size_t kGuardBytes = 64;

std::vector<Bytes> weightsOf(const Problem& problem) {
  std::vector<Bytes> weights = problem.weights;
  while (problem.op == ReduceOp::kPreMulSum && weights.size() < problem.inputs.size()) {
    weights.push_back(randomElements(problem.type, 1, ~weights.size()));
  }
  return weights;
}

// The kernels take weights in the accumulator type, which a partial of one source is.
Bytes widened(DataType type, const Bytes& element) {
  Bytes wide(traitsOf(type).accumulatorBytes);
  const std::byte* source = element.data();
  simd::foldKernel(
      type, ReduceOp::kSum)({.count = 1, .sources = {&source, 1}, .partialOut = wide.data()});
  return wide;
}

// The memory of one Problem on one target.
class KernelRun {
 public:
  KernelRun(const Problem& problem, const Layout& layout)
      : problem_(problem),
        layout_(layout),
        count_(problem.inputs.front().size() / sizeOf(problem.type)) {
    const size_t width = sizeOf(problem.type);
    for (const Bytes& input : problem.inputs) sources_.push_back(place(input, width));
    for (size_t o = 0; o < layout.outputs; ++o) {
      outputs_.push_back(layout.inPlace ? buffers_[sources_.size() - 1 - o].data()
                                        : place(Bytes(count_ * width, kGuard), width));
    }
    for (const Bytes& weight : weightsOf(problem)) {
      // One byte of slack leaves the weight misaligned.
      weights_.push_back(buffers_.emplace_back(widened(problem.type, weight), 1).data());
    }
  }

  void run() {
    simd::Fold fold{.count = count_,
                    .sources = sources_,
                    .weights = weights_.data(),
                    .divisor = static_cast<uint32_t>(sources_.size()),
                    .streamed = layout_.streamed};
    if (layout_.sourcesPerPass != 0) {
      fold.partialIn = foldIntoPartial(fold);
      fold.sources = {};
    }
    fold.outputs = outputs_;
    call(fold);
    simd::fenceStreamedStores();
  }

  void expect(const Bytes& expected) const {
    for (const std::byte* output : outputs_) {
      const auto index = firstDifference(problem_.type, {output, expected.size()}, expected);
      EXPECT_FALSE(index) << "element " << *index << " is wrong";
    }
    const size_t untouched = sources_.size() - (layout_.inPlace ? outputs_.size() : 0);
    for (size_t s = 0; s < untouched; ++s) {
      EXPECT_TRUE(std::ranges::equal(buffers_[s].bytes(), problem_.inputs[s])) << "source " << s;
    }
  }

 private:
  std::byte* place(const Bytes& contents, size_t width) {
    const size_t slack = layout_.slack + layout_.skew * buffers_.size();
    return buffers_.emplace_back(contents, slack * width).data();
  }

  const std::byte* foldIntoPartial(simd::Fold fold) {
    const size_t width = traitsOf(problem_.type).accumulatorBytes;
    fold.partialOut = place(Bytes(count_ * width, kGuard), width);
    for (size_t s = 0; s < sources_.size(); s += fold.sources.size()) {
      fold.sources = {&sources_[s], std::min(layout_.sourcesPerPass, sources_.size() - s)};
      fold.weights = weights_.empty() ? nullptr : &weights_[s];
      call(fold);
      fold.partialIn = fold.partialOut;
    }
    return fold.partialOut;
  }

  void call(const simd::Fold& fold) const {
    const simd::FoldKernel kernel = simd::foldKernel(problem_.type, problem_.op);
    if (layout_.around) {
      layout_.around([&] { kernel(fold); });
    } else {
      kernel(fold);
    }
  }

  const Problem& problem_;
  const Layout& layout_;
  size_t count_;
  std::deque<GuardedBuffer> buffers_;  // The sources come first.
  std::vector<const std::byte*> sources_;
  std::vector<const std::byte*> weights_;
  std::vector<std::byte*> outputs_;
};

}  // namespace

Bytes repeated(DataType type, uint64_t bits) {
  constexpr size_t kCount = 5 * 64 + 31;
  Bytes elements(kCount * sizeOf(type));
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = static_cast<std::byte>(bits >> (i % sizeOf(type) * 8));
  }
  return elements;
}

std::vector<DataType> allTypes() {
  std::vector<DataType> types;
  types.reserve(kTypeTraits.size());
  for (size_t i = 0; i < kTypeTraits.size(); ++i) types.push_back(static_cast<DataType>(i));
  return types;
}

std::vector<ReduceOp> operatorsFor(DataType type) {
  std::vector<ReduceOp> operators;
  for (size_t i = 0; i < kReduceOpNames.size(); ++i) {
    if (const auto op = static_cast<ReduceOp>(i); appliesTo(op, type)) operators.push_back(op);
  }
  return operators;
}

void onEveryTarget(const std::function<void()>& body) {
  static const int64_t available = hwy::SupportedTargets() & simd::compiledTargets();
  ASSERT_NE(available, 0);
  for (int64_t rest = available; rest != 0; rest &= rest - 1) {
    const int64_t target = rest & -rest;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_EQ(simd::activeTarget(), target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

GuardedBuffer::GuardedBuffer(std::span<const std::byte> contents, size_t slack) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t guarded = kGuardBytes + contents.size() + slack;
  const size_t usable = (guarded + page - 1) / page * page;
  void* base = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED || mprotect(base, usable, PROT_READ | PROT_WRITE) != 0) {
    throw std::system_error(errno, std::generic_category(), "mapping a guarded buffer");
  }
  mapping_ = {static_cast<std::byte*>(base), usable + page};
  guarded_ = mapping_.first(usable).last(guarded);
  contents_ = guarded_.subspan(kGuardBytes, contents.size());
  std::ranges::fill(guarded_, kGuard);
  std::ranges::copy(contents, contents_.begin());
}

GuardedBuffer::~GuardedBuffer() {
  std::ranges::fill(contents_, kGuard);
  EXPECT_EQ(std::ranges::count(guarded_, kGuard), std::ssize(guarded_)) << "a write out of bounds";
  munmap(mapping_.data(), mapping_.size());
}

Problem randomProblem(DataType type, ReduceOp op, size_t sources, size_t count) {
  Problem problem{type, op};
  for (size_t s = 0; s < sources; ++s) {
    problem.inputs.push_back(randomElements(type, count, count * 1000 + s));
  }
  return problem;
}

void expectFoldGives(const Problem& problem, const Bytes& expected, const Layout& layout) {
  SCOPED_TRACE(testing::Message() << nameOf(problem.type) << ' ' << nameOf(problem.op) << " of "
                                  << problem.inputs.size() << " x " << expected.size()
                                  << " bytes into " << layout.outputs << " (" << layout.streamed
                                  << " streamed), slack " << layout.slack << ", skew "
                                  << layout.skew);
  onEveryTarget([&] {
    KernelRun kernelRun(problem, layout);
    kernelRun.run();
    kernelRun.expect(expected);
  });
}

void expectMatchesReference(const Problem& problem, const Layout& layout) {
  const Bytes expected =
      referenceFold(problem.type, problem.op, problem.inputs, weightsOf(problem));
  expectFoldGives(problem, expected, layout);
}

}  // namespace hcomm::test
