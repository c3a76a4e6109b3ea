// Tracks where the bytes in memory came from. It stores intervals, so large buffers cost no more
// than small ones.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "checker/call.h"

namespace hcomm::inspect {

// The provenance of one byte, and so of a run of bytes that continues from it.
struct Content {
  enum class Kind : uint8_t {
    kNothing,
    kUsers,    // What rank `id` held at address `position` when the call began.
    kWord,     // Byte `position` of the number `id`.
    kFold,     // Fold `id`, at the byte whose first operand comes from `position`.
    kPartial,  // The same in the accumulator type, with `position` scaled to that type's width.
    kByte,     // The byte `id`, whoever wrote it and whenever.
  };

  Kind kind = Kind::kNothing;
  uint32_t call = 0;  // Keeps an earlier call's leftover data from passing for this call's.
  uint64_t id = 0;
  uint64_t position = 0;

  static Content users(uint32_t call, Source source) {
    return {Kind::kUsers, call, static_cast<uint64_t>(source.rank), source.address};
  }
  static Content word(uint32_t call, uint64_t value) { return {Kind::kWord, call, value}; }
  static Content byte(uint8_t value) { return {Kind::kByte, 0, value}; }

  Content after(uint64_t bytes) const {
    if (kind == Kind::kNothing || kind == Kind::kByte) return *this;
    return {kind, call, id, position + bytes};
  }
  auto operator<=>(const Content&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Run {
  Content first;
  uint64_t bytes;
};

// The content of a whole 64-bit address space. Runs that continue each other are always merged, so
// a buffer filled chunk by chunk stays one run.
class Contents {
 public:
  explicit Contents(Content atZero = {}) : starts_{{0, atZero}} {}

  // The run that starts at `range.begin`, cut off at `range.end`.
  Run firstRun(Range range) const;
  void assign(uint64_t address, Run run);

 private:
  struct Start {
    uint64_t address;
    Content content;

    Content at(uint64_t later) const { return content.after(later - address); }
  };

  std::vector<Start> starts_;  // Sorted. Each run lasts until the next starts.
};

// Numbers the folds (reductions in a fixed order) of one call. Two folds get the same number if
// they have the same formula and the same operands, in the same order and at the same distances
// from each other. A quantised row counts as a fold too, but each of its bytes depends on the whole
// operand, so its positions start at 0. A fold that continues from a partial lists that partial's
// operands as its own first operands. Any other partial among the operands has the position that
// its result would have.
class Folds {
 public:
  struct Fold {
    auto operator<=>(const Fold&) const = default;  // NOLINT(modernize-use-nullptr)

    std::vector<Content> operands;
    Formula formula;
  };

  Content of(uint32_t call, Fold fold);
  Fold behind(Content content) const;

 private:
  std::map<Fold, uint64_t> ids_;
};

}  // namespace hcomm::inspect
