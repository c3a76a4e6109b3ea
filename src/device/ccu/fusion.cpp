#include "device/ccu/fusion.h"

#include <algorithm>
#include <map>

namespace hcomm::ccu {
namespace {

bool awaits(const Instruction& wait, const Instruction& transfer) {
  return wait.opcode == Opcode::kEventWait && wait.event == transfer.event &&
         wait.mask == transfer.mask;
}

// Whether checking both ends of a Loop says all about the iterations between. A whole reduction of
// memory has its alignment and overlap checked too.
bool isCheckedByItsEnds(const Instruction& op) {
  return op.opcode == Opcode::kMove ||
         (op.opcode == Opcode::kReduce && (op.to.isBuffer() || (op.mode & kToWide) != 0));
}

// Each iteration awaits just the bits that it has set.
bool isSelfContained(std::span<const Instruction> body) {
  std::map<Id, uint16_t> set;
  for (const Instruction& op : body) {
    if (isCheckedByItsEnds(op)) {
      set[op.event] |= op.mask;
    } else if (op.opcode == Opcode::kEventWait && (set[op.event] & op.mask) == op.mask) {
      set[op.event] &= ~op.mask;
    } else {
      return false;
    }
  }
  return std::ranges::all_of(set, [](const auto& event) { return event.second == 0; });
}

}  // namespace

void fuse(std::span<Instruction> code) {
  for (size_t index = 0; index + 1 < code.size(); ++index) {
    Instruction& op = code[index];
    if (op.opcode == Opcode::kLoop) {
      if (isSelfContained(code.subspan(index + 1, op.number))) op.mode |= kFused;
      index += op.number;
    } else if (isTransfer(op.opcode) && awaits(code[index + 1], op)) {
      op.mode |= kFused;
    }
  }
}

}  // namespace hcomm::ccu
