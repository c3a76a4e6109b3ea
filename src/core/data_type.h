// Element types and reduction operators, numbered densely so that they can index tables.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hcomm {

enum class DataType : uint8_t {
  kInt8,
  kUint8,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBfloat16,
  kFloat8e4m3,
  kFloat8e5m2,
  kInt16,
  kUint16,
};

enum class ReduceOp : uint8_t {
  kSum,
  kProd,
  kMax,
  kMin,
  kAvg,
  kBitAnd,
  kBitOr,
  kBitXor,
  kPreMulSum,
};

struct TypeTraits {
  std::string_view name;
  uint8_t bytes;
  uint8_t accumulatorBytes;  // Floats narrower than float32 accumulate in float32.
  bool integer;
};

inline constexpr std::array kTypeTraits = std::to_array<TypeTraits>({
    {"int8", 1, 1, true},
    {"uint8", 1, 1, true},
    {"int32", 4, 4, true},
    {"uint32", 4, 4, true},
    {"int64", 8, 8, true},
    {"uint64", 8, 8, true},
    {"float16", 2, 4, false},
    {"float32", 4, 4, false},
    {"float64", 8, 8, false},
    {"bfloat16", 2, 4, false},
    {"float8e4m3", 1, 4, false},
    {"float8e5m2", 1, 4, false},
    {"int16", 2, 2, true},
    {"uint16", 2, 2, true},
});

inline constexpr std::array kReduceOpNames = std::to_array<std::string_view>(
    {"sum", "prod", "max", "min", "avg", "bitand", "bitor", "bitxor", "premulsum"});

constexpr const TypeTraits& traitsOf(DataType type) {
  return kTypeTraits[static_cast<size_t>(type)];
}
constexpr size_t sizeOf(DataType type) { return traitsOf(type).bytes; }
constexpr std::string_view nameOf(DataType type) { return traitsOf(type).name; }
constexpr std::string_view nameOf(ReduceOp op) { return kReduceOpNames[static_cast<size_t>(op)]; }

// How many times as long an accumulator is as an element.
constexpr int wideningOf(DataType type) { return traitsOf(type).accumulatorBytes / sizeOf(type); }

// Two partials are folded as elements of this type, by this operator.
constexpr DataType accumulatorOf(DataType type) {
  return wideningOf(type) == 1 ? type : DataType::kFloat32;
}
constexpr ReduceOp mergerOf(ReduceOp op) {
  return op == ReduceOp::kAvg || op == ReduceOp::kPreMulSum ? ReduceOp::kSum : op;
}

constexpr bool appliesTo(ReduceOp op, DataType type) {
  return op < ReduceOp::kBitAnd || op > ReduceOp::kBitXor || traitsOf(type).integer;
}

}  // namespace hcomm
