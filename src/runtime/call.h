// Checks the arguments of a collective, and builds the Call that they describe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/error.h"
#include "core/overlap.h"
#include "plan/norm_table.h"
#include "plan/signature.h"

namespace hcomm::runtime {

using Bytes = std::span<const std::byte>;

// Keep it small: beyond 80 bytes, GCC clears it with `rep stos`, which costs a tiny call a tenth.
struct Call {
  // Of an AllReduceAddRmsNorm that has any rows. Otherwise 0.
  uint64_t rowBytes() const {
    if (table.empty() || bytes == 0 || !traitsOf(signature.collective()).normalises) return 0;
    return plan::NormTable::at(toWord(table.data())).hidden * sizeOf(signature.type());
  }

  Signature signature;
  uint64_t bytes = 0;  // Of one block; in an irregular call, of this rank's longest.
  bool inPlace = false;
  bool tiny = false;    // As in ops::Shape.
  Bytes input, output;  // Empty where this rank doesn't need one.
  std::span<uint64_t> table;
  const void* lateScalar = nullptr;  // Read into the table's factor when the call starts to run.
};

struct Membership {
  int rank, ranks;
};

struct Arguments {
  const void* send = nullptr;
  void* recv = nullptr;
  size_t count = 0;
  hcommDataType_t type = hcommUint8;
  int root = 0;
};

inline DataType checkedType(hcommDataType_t type) {
  if (type >= 0 && type < hcommNumTypes) [[likely]] {
    return static_cast<DataType>(type);
  }
  if (type == hcommInt16) return DataType::kInt16;
  if (type == hcommUint16) return DataType::kUint16;
  fail(hcommInvalidArgument, "{} is not a hcommDataType_t", static_cast<int>(type));
}

// The element types that the vector cores compute in.
inline DataType checkedFloatType(hcommDataType_t type) {
  const DataType checked = checkedType(type);
  if (type != hcommFloat32 && type != hcommFloat16 && type != hcommBfloat16) [[unlikely]] {
    fail(hcommInvalidArgument, "the type is {}, and must be float32, float16 or bfloat16",
         nameOf(checked));
  }
  return checked;
}

template <class Result = uint64_t>
Result checkedRange(int64_t value, int64_t least, int64_t most, const char* name) {
  if (value < least || value > most) [[unlikely]] {
    fail(hcommInvalidArgument, "{} is {}, but must be from {} to {}", name, value, least, most);
  }
  return static_cast<Result>(value);
}

inline int checkedRank(int rank, int ranks, const char* name) {
  if (rank < 0 || rank >= ranks) [[unlikely]] {
    fail(hcommInvalidArgument, "{} is {}, but the ranks are 0 to {}", name, rank, ranks - 1);
  }
  return rank;
}

// A count this small can't overflow, even as bytes of one block per rank.
inline uint64_t checkedCount(uint64_t count, const char* name) {
  if (count > Signature::kMaxCount) [[unlikely]] {
    fail(hcommInvalidArgument, "{} is {}, and may be at most {}", name, count,
         Signature::kMaxCount);
  }
  return count;
}

[[noreturn]] void refuseBuffer(const void* start, uint64_t bytes, DataType type, const char* name);

inline Bytes checkedBuffer(const void* start, uint64_t bytes, DataType type, const char* name) {
  const uint64_t address = toWord(start);
  const bool bad = address == 0 || (address & (sizeOf(type) - 1)) != 0 || address + bytes < address;
  if (bad && bytes != 0) [[unlikely]] {
    refuseBuffer(start, bytes, type, name);
  }
  return {static_cast<const std::byte*>(start), bytes};
}

[[noreturn]] void refuseOverlap(const CollectiveTraits& traits);

// In place means that the part which a rank sends to itself is already where it belongs. A regular
// call's buffers may overlap in no other way.
inline bool isInPlace(const Call& call, const CollectiveTraits& traits, Membership self) {
  if (!overlap(call.input, call.output)) return false;
  const uint64_t own = self.rank * call.bytes;
  if (call.input.data() + (traits.splitInput ? own : 0) !=
      call.output.data() + (traits.splitOutput ? own : 0)) {
    refuseOverlap(traits);
  }
  return true;
}

// A template, so that the collective's traits are known at compile time. A reduction is a sum until
// Operators::apply() sets its operator.
template <Collective kCollective>
[[gnu::always_inline]] inline Call regularCall(const Arguments& given, Membership self) {
  constexpr CollectiveTraits kKind = traitsOf(kCollective);
  const DataType type = checkedType(given.type);
  const int root = kKind.root == Root::kNone ? 0 : checkedRank(given.root, self.ranks, "root");
  Call call{
      Signature(kCollective, checkedCount(given.count, "the count"), type, ReduceOp::kSum, root),
      given.count * sizeOf(type)};
  if (kKind.sends(self.rank, root)) {
    call.input =
        checkedBuffer(given.send, call.bytes * (kKind.splitInput ? self.ranks : 1), type, "send");
  }
  if (kKind.receives(self.rank, root)) {
    call.output =
        checkedBuffer(given.recv, call.bytes * (kKind.splitOutput ? self.ranks : 1), type, "recv");
  }
  call.inPlace = isInPlace(call, traitsOf(kCollective), self);
  return call;
}

// An internal AllGather of bytes, done for the call `name`. Its signature carries that name.
Call gatherFor(Collective name, Bytes own, void* all, Membership self);

}  // namespace hcomm::runtime
