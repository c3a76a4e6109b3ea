// Times hcommAllReduceAddRmsNorm against hcommAllReduce followed by the same add and norm, a row at
// a time, for bfloat16 rows of 4096.
//
//   build/hcomm-run -n 2 build/hcomm-bench-fused [TOKENS...]
#include <hcomm/fused.h>

#include <charconv>
#include <cstdio>
#include <hcomm/hcomm.hpp>
#include <optional>
#include <random>

#include "device/vector/units/units.h"
#include "timer.h"

namespace {

constexpr size_t kHidden = 4096;
constexpr size_t kRowBytes = kHidden * sizeof(hcomm::Bfloat16);
constexpr float kEpsilon = 1e-5F;

enum class Layout { kSeparate, kInPlace, kWindow };
constexpr const char* kLayoutNames[] = {"separate", "in place", "in place, in a window"};

// The rows are page-aligned, and filled with numbers of either sign between 0.5 and 2.
class Rows : public hcomm::SharedBuffer<std::byte> {
 public:
  Rows(size_t rows, int seed) : SharedBuffer(rows * kRowBytes) {
    std::mt19937 random(seed + 1);
    for (uint32_t& two : std::span(reinterpret_cast<uint32_t*>(data()), rows * kHidden / 2)) {
      two = 0x3f003f00 | (random() & 0x80ff80ff);
    }
  }
};

class NormLayer {
 public:
  NormLayer(const hcomm::Communicator& comm, size_t tokens, Layout layout)
      : comm_(comm), tokens_(tokens), input_(tokens, comm.rank() + 2), residual_(tokens, 0) {
    if (layout == Layout::kSeparate) separate_.emplace(tokens, 0);
    if (layout == Layout::kWindow) window_.emplace(comm, input_);
  }

  void fused() const {
    hcomm::check(hcommAllReduceAddRmsNorm(input_.data(), residual_.data(), weight_.data(),
                                          output().data(), tokens_, kHidden, kEpsilon,
                                          hcommBfloat16, comm_, nullptr));
  }

  void unfused() const {
    hcomm::check(hcommAllReduce(input_.data(), output().data(), tokens_ * kHidden, hcommBfloat16,
                                hcommSum, comm_, nullptr));
    const auto& unit = hcomm::simd::arithmeticOf(hcomm::DataType::kBfloat16);
    for (size_t token = 0; token < tokens_; ++token) {
      std::byte* const residual = &residual_[token * kRowBytes];
      std::byte* const row = &output()[token * kRowBytes];
      unit.binary[hcommVectorAdd](residual, residual, row, kHidden);
      const float scale = unit.inverseRms(residual, kEpsilon, kHidden);
      unit.scaledProduct(row, residual, scale, weight_.data(), kHidden);
    }
  }

  bool operator==(const NormLayer& other) const {
    return std::ranges::equal(output(), other.output()) &&
           std::ranges::equal(residual_, other.residual_);
  }

 private:
  const Rows& output() const { return separate_ ? *separate_ : input_; }

  const hcomm::Communicator& comm_;
  const size_t tokens_;
  const Rows input_, residual_, weight_{1, 1};
  std::optional<Rows> separate_;
  std::optional<hcomm::Window<std::byte>> window_;
};

void measure(const hcomm::bench::ControlComm& control, const hcomm::Communicator& comm,
             size_t tokens, Layout layout) {
  const NormLayer layer(comm, tokens, layout);
  {
    const NormLayer reference(comm, tokens, layout);
    layer.fused();
    reference.unfused();
    if (!(layer == reference)) throw std::runtime_error("the results differ");
  }
  const int calls = static_cast<int>(std::max<size_t>(1024 / tokens, 1));
  const hcomm::bench::Timer timer(&control, {.iterations = calls, .warmups = 0, .rounds = 31});
  const auto result = timer.runPair([&] { layer.unfused(); }, [&] { layer.fused(); });
  if (comm.rank() != 0) return;
  std::printf("%6zu  %-22s %10.2f %10.2f %8.2f\n", tokens, kLayoutNames[static_cast<int>(layout)],
              1e6 * result.firstSeconds, 1e6 * result.secondSeconds, result.ratio);
}

size_t tokensIn(std::string_view word) {
  size_t tokens = 0;
  const auto parsed = std::from_chars(word.begin(), word.end(), tokens);
  if (parsed.ptr != word.end() || tokens < 1 || tokens > 65536) {
    throw std::invalid_argument("each argument must be a number of tokens, from 1 to 65536");
  }
  return tokens;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<size_t> tokenCounts{1, 16, 128, 2048};
  if (argc > 1) tokenCounts.clear();
  for (int word = 1; word < argc; ++word) tokenCounts.push_back(tokensIn(argv[word]));

  const hcomm::bench::ControlComm control;
  const auto comm = hcomm::Communicator::fromEnv();
  if (comm.rank() == 0) {
    std::printf("tokens  input and output       unfused us   fused us  speedup\n");
  }
  for (const size_t tokens : tokenCounts) {
    for (const Layout layout : {Layout::kSeparate, Layout::kInPlace, Layout::kWindow}) {
      measure(control, comm, tokens, layout);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
