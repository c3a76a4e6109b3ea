// A translated kernel: its microcode, and the symbols that checks and diagnostics need.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/ccu/isa.h"

namespace hcomm::ccu {

// Consecutive ids.
struct Run {
  uint32_t first = 0;
  uint32_t count = 0;

  bool holds(uint32_t id) const { return id - first < count; }
};

using Runs = PerResource<Run>;

// The line that recorded an instruction.
struct Origin {
  static constexpr int kUnknown = -1;

  uint32_t file = 0;  // Among the symbols' files.
  int line = kUnknown;
};

struct Symbols {
  std::string name;
  Amounts needs{};
  std::vector<std::string> files;
  std::vector<Origin> origins;  // One for each instruction.
  // What was taken in one piece. A Loop's copies must keep within the piece.
  std::vector<Run> eventArrays, bufferArrays;
};

// Jumps are relative to the first instruction, so it may be loaded anywhere.
struct Microcode {
  std::vector<Instruction> code;
  Symbols symbols;
};

struct LoadedKernel {
  std::span<Instruction> code;  // In instruction space.
  Symbols symbols;
};

}  // namespace hcomm::ccu
