// The element types and reduction operators that can be measured, by name.
#pragma once

#include <hcomm/hcomm.h>

#include <array>
#include <cstddef>
#include <string_view>

namespace hcomm::bench {

enum class NumberKind { kSigned, kUnsigned, kFloat };

struct ElementType {
  std::string_view name;
  hcommDataType_t id;
  size_t bytes;
  NumberKind kind;
  int fractionBits = 0;
  std::string_view alias;  // nccl-tests' name, where it differs.
};

inline constexpr std::array kElementTypes = std::to_array<ElementType>({
    {"int8", hcommInt8, 1, NumberKind::kSigned},
    {"uint8", hcommUint8, 1, NumberKind::kUnsigned},
    {"int16", hcommInt16, 2, NumberKind::kSigned},
    {"uint16", hcommUint16, 2, NumberKind::kUnsigned},
    {"int32", hcommInt32, 4, NumberKind::kSigned},
    {"uint32", hcommUint32, 4, NumberKind::kUnsigned},
    {"int64", hcommInt64, 8, NumberKind::kSigned},
    {"uint64", hcommUint64, 8, NumberKind::kUnsigned},
    {"float8e4m3", hcommFloat8e4m3, 1, NumberKind::kFloat, 3, "f8e4m3"},
    {"float8e5m2", hcommFloat8e5m2, 1, NumberKind::kFloat, 2, "f8e5m2"},
    {"float16", hcommFloat16, 2, NumberKind::kFloat, 10, "half"},
    {"bfloat16", hcommBfloat16, 2, NumberKind::kFloat, 7},
    {"float32", hcommFloat32, 4, NumberKind::kFloat, 23, "float"},
    {"float64", hcommFloat64, 8, NumberKind::kFloat, 52, "double"},
});

struct Operator {
  std::string_view name;
  hcommRedOp_t id;
  bool bitwise = false;
  bool weighted = false;  // PreMulSum, which each communicator must create for itself.

  bool appliesTo(const ElementType& type) const {
    return !bitwise || type.kind != NumberKind::kFloat;
  }
};

inline constexpr std::array kOperators = std::to_array<Operator>({
    {"sum", hcommSum},
    {"prod", hcommProd},
    {"max", hcommMax},
    {"min", hcommMin},
    {"avg", hcommAvg},
    {.name = "premulsum", .id = hcommSum, .weighted = true},
    {"bitand", hcommBitAnd, true},
    {"bitor", hcommBitOr, true},
    {"bitxor", hcommBitXor, true},
});

// Placeholders for a collective that takes no operator, or no type.
inline constexpr Operator kNoOperator{"none", hcommSum};
inline constexpr ElementType kNoType{"none", hcommUint8, 1, NumberKind::kUnsigned};

}  // namespace hcomm::bench
