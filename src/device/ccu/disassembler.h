// Microcode as text. No token is ever printed.
#pragma once

#include <span>
#include <string>

#include "device/ccu/kernel.h"

namespace hcomm::ccu {

std::string_view signOf(Alu op);

// A word that came from a kernel, and so might be a token.
std::string showWord(uint64_t word);

// Such as: instruction 7 (wait e0, 0x3), recorded at gather.cpp:41
std::string describeInstruction(std::span<const Instruction> code, const Symbols& symbols,
                                size_t index);

// A heading, and then a line for each instruction.
std::string disassemble(std::span<const Instruction> code, const Symbols& symbols);

}  // namespace hcomm::ccu
