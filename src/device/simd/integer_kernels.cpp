// The fold kernels for integer types.
#include <type_traits>

#include "device/simd/float_mode.h"
#include "device/simd/kernels.h"
#include "device/simd/tiled_fold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/simd/integer_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

template <class T, class Op>
void foldIntegers(const Fold& fold) {
  Folder<Native<T>, Op>::run(fold);
}

// Bitwise operators do not care where one element ends and the next begins.
template <size_t kElementBytes, class Op>
void foldBits(const Fold& fold) {
  Fold bytewise = fold;
  bytewise.count *= kElementBytes;
  foldIntegers<uint8_t, Op>(bytewise);
}

// There is no vector instruction for integer division, but the compiler vectorises a division of
// floats. With bits to spare, rounding never lifts a quotient to the next integer, so it is exact.
template <class T>
void divideInPlace(std::byte* elements, size_t count, uint32_t divisor) {
  using Real = std::conditional_t<sizeof(T) <= 2, float, double>;
  using Quotient = std::conditional_t<sizeof(T) <= 4, Real, T>;
  T* const values = reinterpret_cast<T*>(elements);
  for (size_t i = 0; i < count; ++i) {
    values[i] = static_cast<T>(static_cast<Quotient>(values[i]) / static_cast<Quotient>(divisor));
  }
}

template <class T>
void averageIntegers(const Fold& fold) {
  using Summer = Folder<Native<std::make_unsigned_t<T>>, Sum>;
  if (fold.outputs.empty()) {
    Summer::run(fold);
  } else if (inDefaultFloatMode()) {
    foldInTiles(fold, {Summer::pass, sizeof(T), fold.divisor, divideInPlace<T>});
  } else {
    runInDefaultFloatMode(averageIntegers<T>, fold);  // An inexact quotient must not trap.
  }
}

template <class T>
FoldKernel kernelFor(ReduceOp op) {
  // Arithmetic that wraps gives the same bits with a sign as without.
  using Unsigned = std::make_unsigned_t<T>;
  switch (op) {
    case ReduceOp::kSum: return foldIntegers<Unsigned, Sum>;
    case ReduceOp::kPreMulSum: return foldIntegers<Unsigned, PreMulSum>;
    case ReduceOp::kProd: return foldIntegers<Unsigned, Prod>;
    case ReduceOp::kMax: return foldIntegers<T, Max>;
    case ReduceOp::kMin: return foldIntegers<T, Min>;
    case ReduceOp::kAvg: return averageIntegers<T>;
    case ReduceOp::kBitAnd: return foldBits<sizeof(T), BitAnd>;
    case ReduceOp::kBitOr: return foldBits<sizeof(T), BitOr>;
    case ReduceOp::kBitXor: return foldBits<sizeof(T), BitXor>;
  }
  return nullptr;
}

FoldKernel selectIntegerKernel(DataType type, ReduceOp op) {
  switch (type) {
    case DataType::kInt8: return kernelFor<int8_t>(op);
    case DataType::kUint8: return kernelFor<uint8_t>(op);
    case DataType::kInt16: return kernelFor<int16_t>(op);
    case DataType::kUint16: return kernelFor<uint16_t>(op);
    case DataType::kInt32: return kernelFor<int32_t>(op);
    case DataType::kUint32: return kernelFor<uint32_t>(op);
    case DataType::kInt64: return kernelFor<int64_t>(op);
    case DataType::kUint64: return kernelFor<uint64_t>(op);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(selectIntegerKernel);

FoldKernel integerKernel(DataType type, ReduceOp op) {
  return HWY_DYNAMIC_DISPATCH(selectIntegerKernel)(type, op);
}

}  // namespace hcomm::simd
#endif
