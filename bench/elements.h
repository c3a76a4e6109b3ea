// The element types and reduction operators that can be measured, by name.
#pragma once

#include <hcomm/hcomm.h>

#include <array>
#include <cstddef>
#include <string_view>

namespace hcomm::bench {

enum class Kind { kSigned, kUnsigned, kFloat };

struct ElementType {
  std::string_view name;
  hcommDataType_t id;
  size_t bytes;
  Kind kind;
  int fractionBits = 0;
  std::string_view alias = {};  // nccl-tests' name, where it differs.
};

inline constexpr std::array kElementTypes = std::to_array<ElementType>({
    {"int8", hcommInt8, 1, Kind::kSigned},
    {"uint8", hcommUint8, 1, Kind::kUnsigned},
    {"int16", hcommInt16, 2, Kind::kSigned},
    {"uint16", hcommUint16, 2, Kind::kUnsigned},
    {"int32", hcommInt32, 4, Kind::kSigned},
    {"uint32", hcommUint32, 4, Kind::kUnsigned},
    {"int64", hcommInt64, 8, Kind::kSigned},
    {"uint64", hcommUint64, 8, Kind::kUnsigned},
    {"float8e4m3", hcommFloat8e4m3, 1, Kind::kFloat, 3, "f8e4m3"},
    {"float8e5m2", hcommFloat8e5m2, 1, Kind::kFloat, 2, "f8e5m2"},
    {"float16", hcommFloat16, 2, Kind::kFloat, 10, "half"},
    {"bfloat16", hcommBfloat16, 2, Kind::kFloat, 7},
    {"float32", hcommFloat32, 4, Kind::kFloat, 23, "float"},
    {"float64", hcommFloat64, 8, Kind::kFloat, 52, "double"},
});

struct Operator {
  std::string_view name;
  hcommRedOp_t id;
  bool bitwise = false;
  bool weighted = false;  // PreMulSum, whose id each communicator must make for itself.

  bool appliesTo(const ElementType& type) const { return !bitwise || type.kind != Kind::kFloat; }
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

// What stands in the place of an operator that a collective does not take, and of a type.
inline constexpr Operator kNoOperator{"none", hcommSum};
inline constexpr ElementType kNoType{"none", hcommUint8, 1, Kind::kUnsigned};

}  // namespace hcomm::bench
