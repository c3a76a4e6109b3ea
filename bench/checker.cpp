#include "checker.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

namespace hcomm::bench {
namespace {

static_assert(std::endian::native == std::endian::little, "an element is a word's first bytes");

// Inputs repeat, so that a large buffer is checked at the speed of memcmp. The period is prime, so
// that a chunk in the wrong place does not line up with it.
constexpr size_t kPeriod = 4099;

// One period of the bytes that a segment must hold.
class Pattern {
 public:
  Pattern(const Reference& reference, const Segment& segment, size_t elementBytes)
      : elementBytes_(elementBytes), period_(std::min(segment.count, kPeriod) * elementBytes) {
    for (size_t i = 0; i * elementBytes < period_.size(); ++i) {
      const size_t index = (segment.inputOffset + i) % kPeriod;
      const uint64_t bits = segment.source == Segment::kReduced
                                ? reference.reduced(index)
                                : reference.input(segment.source, index);
      std::memcpy(&period_[i * elementBytes], &bits, elementBytes);
    }
  }

  void invert() {
    for (std::byte& byte : period_) byte = ~byte;
  }

  void fill(std::span<std::byte> memory) const {
    for (size_t at = 0; at < memory.size(); at += period_.size()) {
      std::memcpy(&memory[at], period_.data(), std::min(period_.size(), memory.size() - at));
    }
  }

  uint64_t countMismatches(std::span<const std::byte> memory) const {
    uint64_t mismatches = 0;
    for (size_t at = 0; at < memory.size(); at += period_.size()) {
      const size_t length = std::min(period_.size(), memory.size() - at);
      if (std::memcmp(&memory[at], period_.data(), length) == 0) continue;
      for (size_t i = 0; i < length; i += elementBytes_) {
        mismatches += std::memcmp(&memory[at + i], &period_[i], elementBytes_) != 0;
      }
    }
    return mismatches;
  }

 private:
  size_t elementBytes_;
  std::vector<std::byte> period_;
};

std::span<std::byte> outputOf(const Call& call, const Segment& segment) {
  return call.outputBytes().subspan(segment.outputOffset * call.type.bytes,
                                    segment.count * call.type.bytes);
}

}  // namespace

void Checker::reset(uint64_t seed) {
  reference_ = Reference(call().type, call().op, self_, seed);
  for (const Segment& segment : call().expected) {
    Pattern pattern(reference_, segment, call().type.bytes);
    pattern.invert();
    pattern.fill(outputOf(call(), segment));
  }
  // The input is written last, because in an in-place call it overlaps the output.
  Pattern(reference_, {0, call().inputCount, self_.rank, 0}, call().type.bytes).fill(input());
}

uint64_t Checker::countWrong() const {
  uint64_t wrong = 0;
  for (const Segment& segment : call().expected) {
    wrong +=
        Pattern(reference_, segment, call().type.bytes).countMismatches(outputOf(call(), segment));
  }
  return wrong;
}

}  // namespace hcomm::bench
