// The fold kernels for floating-point types.
#include "device/simd/float_mode.h"
#include "device/simd/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/simd/float_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/simd/fold-inl.h"
#include "device/simd/pair_sum-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

template <class Format, class Op, bool kAverage = false>
HWY_NOINLINE void foldFloats(const Fold& fold) {
  if (HWY_LIKELY(inDefaultFloatMode())) {
    Folder<Format, Op>::run(fold, kAverage ? fold.divisor : 1);
  } else {
    runInDefaultFloatMode(foldFloats<Format, Op, kAverage>, fold);
  }
}

template <class Format, class Add>
void sumPairsFirst(const Fold& fold) {
  using Pairs = PairSum<typename Format::Stored, Add>;
  if (HWY_LIKELY(Pairs::accepts(fold))) {
    Pairs::run(fold);
  } else {
    foldFloats<Format, Sum>(fold);
  }
}

template <class Format>
FoldKernel kernelFor(ReduceOp op) {
  switch (op) {
    case ReduceOp::kSum: return foldFloats<Format, Sum>;
    case ReduceOp::kAvg: return foldFloats<Format, Sum, /*kAverage=*/true>;
    case ReduceOp::kPreMulSum: return foldFloats<Format, PreMulSum>;
    case ReduceOp::kProd: return foldFloats<Format, Prod>;
    case ReduceOp::kMax: return foldFloats<Format, Max>;
    case ReduceOp::kMin: return foldFloats<Format, Min>;
    default: return nullptr;
  }
}

FoldKernel selectFloatKernel(DataType type, ReduceOp op) {
  switch (type) {
    case DataType::kFloat32:
      return op == ReduceOp::kSum ? sumPairsFirst<Native<float>, Sum>
                                  : kernelFor<Native<float>>(op);
    case DataType::kFloat64: return kernelFor<Native<double>>(op);
    case DataType::kFloat16: return kernelFor<Float16>(op);
    case DataType::kBfloat16:
#if HWY_TARGET != HWY_SCALAR
      if (op == ReduceOp::kSum) return sumPairsFirst<Bfloat16, Bfloat16Sum>;
#endif
      return kernelFor<Bfloat16>(op);
    case DataType::kFloat8e4m3: return kernelFor<Float8e4m3>(op);
    case DataType::kFloat8e5m2: return kernelFor<Float8e5m2>(op);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(selectFloatKernel);

FoldKernel floatKernel(DataType type, ReduceOp op) {
  return HWY_DYNAMIC_DISPATCH(selectFloatKernel)(type, op);
}

}  // namespace hcomm::simd
#endif
