// Runs a fold on every SIMD target, in guarded memory, and compares it with the reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/data_type.h"

namespace hcomm::test {

using Bytes = std::vector<std::byte>;

template <class T>
Bytes bytesOf(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

// One element, given by its bits, repeated often enough to reach every loop of a kernel.
Bytes repeated(DataType type, uint64_t bits);

std::vector<DataType> allTypes();
std::vector<ReduceOp> operatorsFor(DataType type);

// Calls `body` once for each target that was built and that this CPU has, and fails the test if
// dispatch did not really switch to it.
void onEveryTarget(const std::function<void()>& body);

// A copy of some bytes that ends `slack` bytes before an unreadable page. The destructor fails the
// test if a byte next to it has changed.
class GuardedBuffer {
 public:
  GuardedBuffer(std::span<const std::byte> contents, size_t slack);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::byte* data() const { return contents_.data(); }
  std::span<const std::byte> bytes() const { return contents_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> guarded_;  // The contents with the watched bytes on either side.
  std::span<std::byte> contents_;
};

struct Problem {
  DataType type;
  ReduceOp op;
  std::vector<Bytes> inputs;
  std::vector<Bytes> weights;  // For kPreMulSum. Random if left out.
};

Problem randomProblem(DataType type, ReduceOp op, size_t sources, size_t count);

// How a Problem is put to the kernel. None of it may change the result.
struct Layout {
  size_t outputs = 1;
  uint32_t streamed = 0;
  size_t slack = 0;           // Elements between each buffer and its unreadable page.
  size_t skew = 0;            // Further slack for each buffer over the one before it.
  bool inPlace = false;       // The outputs are the last sources.
  size_t sourcesPerPass = 0;  // If set, passes chain through a partial; the last has no sources.
  std::function<void(const std::function<void()>&)> around;  // Wraps each kernel call.
};

void expectFoldGives(const Problem& problem, const Bytes& expected, const Layout& layout = {});
void expectMatchesReference(const Problem& problem, const Layout& layout = {});

}  // namespace hcomm::test
