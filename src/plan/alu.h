// The 64-bit arithmetic that Plans, tasks and microcode have in common.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hcomm {

enum class Alu : uint8_t {
  kAdd,
  kSub,
  kMul,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kMin,
  kMax,
};

// Wraps on overflow. A shift by 64 or more gives 0.
constexpr uint64_t evaluate(Alu op, uint64_t a, uint64_t b) {
  switch (op) {
    case Alu::kAdd: return a + b;
    case Alu::kSub: return a - b;
    case Alu::kMul: return a * b;
    case Alu::kAnd: return a & b;
    case Alu::kOr: return a | b;
    case Alu::kXor: return a ^ b;
    case Alu::kShiftLeft: return b < 64 ? a << b : 0;
    case Alu::kShiftRight: return b < 64 ? a >> b : 0;
    case Alu::kMin: return std::min(a, b);
    case Alu::kMax: return std::max(a, b);
  }
  __builtin_unreachable();
}

}  // namespace hcomm
