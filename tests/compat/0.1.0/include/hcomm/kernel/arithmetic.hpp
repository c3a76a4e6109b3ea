// The operations of PIPE_V, for float, Float16 and Bfloat16.
//
// Each computes in float32 and rounds once, to nearest even. All but Mmad give the same bits on
// every processor. An operand may be a GlobalTensor, which spares a copy, and `dst` may be the very
// same range as a source.
#ifndef HCOMM_KERNEL_ARITHMETIC_HPP
#define HCOMM_KERNEL_ARITHMETIC_HPP

#include <hcomm/kernel/tensor.hpp>

// NOLINTBEGIN(readability-identifier-naming): the language keeps Ascend C's names.
namespace hcomm::kernel {
namespace detail {

template <class T>
consteval hcommDataType_t typeOf() {
  constexpr hcommDataType_t kType = kDataTypeOf<T>;
  static_assert(kType == hcommFloat32 || kType == hcommFloat16 || kType == hcommBfloat16,
                "arithmetic takes float, Float16 or Bfloat16, and a destination that is not const");
  return kType;
}

template <class T>
inline constexpr hcommDataType_t kTypeRead = typeOf<std::remove_const_t<T>>();

template <class T>
void binary(const char* name, Site site, hcommVectorOp_t op, Tensor<T> dst, Source<T> a,
            Source<T> b, size_t count) {
  call(name, site, hcommKernelBinary, op, typeOf<T>(), dst.Raw(), a.Raw(), b.Raw(), count);
}

template <class T>
void withScalar(const char* name, Site site, hcommVectorOp_t op, Tensor<T> dst, Source<T> a,
                float scalar, size_t count) {
  call(name, site, hcommKernelWithScalar, op, typeOf<T>(), dst.Raw(), a.Raw(), scalar, count);
}

}  // namespace detail

// ---- dst[i] = a[i] op b[i]. Max and Min give NaN if either is one, and order -0 below +0. ----

template <class T>
void Add(Tensor<T> dst, Source<T> a, Source<T> b, size_t count, Site site = Site::Here()) {
  detail::binary("Add", site, hcommVectorAdd, dst, a, b, count);
}

template <class T>
void Sub(Tensor<T> dst, Source<T> a, Source<T> b, size_t count, Site site = Site::Here()) {
  detail::binary("Sub", site, hcommVectorSub, dst, a, b, count);
}

template <class T>
void Mul(Tensor<T> dst, Source<T> a, Source<T> b, size_t count, Site site = Site::Here()) {
  detail::binary("Mul", site, hcommVectorMul, dst, a, b, count);
}

template <class T>
void Max(Tensor<T> dst, Source<T> a, Source<T> b, size_t count, Site site = Site::Here()) {
  detail::binary("Max", site, hcommVectorMax, dst, a, b, count);
}

template <class T>
void Min(Tensor<T> dst, Source<T> a, Source<T> b, size_t count, Site site = Site::Here()) {
  detail::binary("Min", site, hcommVectorMin, dst, a, b, count);
}

// ---- dst[i] = a[i] op scalar. The scalar is not rounded to T first. ----

template <class T>
void Adds(Tensor<T> dst, Source<T> a, float scalar, size_t count, Site site = Site::Here()) {
  detail::withScalar("Adds", site, hcommVectorAdd, dst, a, scalar, count);
}

template <class T>
void Subs(Tensor<T> dst, Source<T> a, float scalar, size_t count, Site site = Site::Here()) {
  detail::withScalar("Subs", site, hcommVectorSub, dst, a, scalar, count);
}

template <class T>
void Muls(Tensor<T> dst, Source<T> a, float scalar, size_t count, Site site = Site::Here()) {
  detail::withScalar("Muls", site, hcommVectorMul, dst, a, scalar, count);
}

template <class T>
void Maxs(Tensor<T> dst, Source<T> a, float scalar, size_t count, Site site = Site::Here()) {
  detail::withScalar("Maxs", site, hcommVectorMax, dst, a, scalar, count);
}

template <class T>
void Mins(Tensor<T> dst, Source<T> a, float scalar, size_t count, Site site = Site::Here()) {
  detail::withScalar("Mins", site, hcommVectorMin, dst, a, scalar, count);
}

// dst[i] = max(src[i], 0).
template <class T>
void Relu(Tensor<T> dst, Source<T> src, size_t count, Site site = Site::Here()) {
  detail::withScalar("Relu", site, hcommVectorMax, dst, src, 0, count);
}

// dst[i] = scalar.
template <class T>
void Duplicate(Tensor<T> dst, float scalar, size_t count, Site site = Site::Here()) {
  detail::withScalar("Duplicate", site, hcommVectorSecond, dst, dst, scalar, count);
}

// ---- Reductions ----

// dst[i] = (termOf(0)[i] + termOf(1)[i]) + ..., for up to 384 terms. With one term from each rank,
// it has the bits that the collectives give.
template <class T, std::invocable<int> TermOf>
void Sum(Tensor<T> dst, int terms, TermOf termOf, size_t count, Site site = Site::Here()) {
  hcommTensor_t raw[HCOMM_MAX_RANKS];
  raw[0] = {};
  for (int term = 0; term < std::min(terms, HCOMM_MAX_RANKS); ++term) {
    raw[term] = Source<T>(termOf(term)).Raw();
  }
  detail::call("Sum", site, hcommKernelSum, detail::typeOf<T>(), dst.Raw(), raw, terms, count);
}

// dst[0] = src[0] + src[1] + ... Element i goes into partial sum i % 32; then the upper half of the
// partial sums is added to the lower, until one is left.
template <class T>
void ReduceSum(Tensor<float> dst, Tensor<T> src, size_t count, Site site = Site::Here()) {
  detail::call("ReduceSum", site, hcommKernelReduceSum, detail::kTypeRead<T>, dst.Raw(), src.Raw(),
               count);
}

// dst[i] = src[i] * (1 / sqrt(mean(src * src) + epsilon)) * weight[i], summing as ReduceSum does.
template <class T>
void RmsNorm(Tensor<T> dst, Source<T> src, Source<T> weight, float epsilon, size_t count,
             Site site = Site::Here()) {
  detail::call("RmsNorm", site, hcommKernelRmsNorm, detail::typeOf<T>(), dst.Raw(), src.Raw(),
               weight.Raw(), epsilon, count);
}

// ---- Conversions ----

enum class RoundMode {
  CAST_NONE = hcommRoundNearestEven,  // For a conversion that is exact.
  CAST_RINT = hcommRoundNearestEven,
  CAST_FLOOR = hcommRoundDown,
  CAST_CEIL = hcommRoundUp,
  CAST_ROUND = hcommRoundNearestAway,
  CAST_TRUNC = hcommRoundTowardZero,
  CAST_ODD = hcommRoundOdd,
};

template <class To, class From>
void Cast(Tensor<To> dst, Tensor<From> src, RoundMode mode, size_t count,
          Site site = Site::Here()) {
  detail::call("Cast", site, hcommKernelCast, detail::typeOf<To>(), dst.Raw(),
               detail::kTypeRead<From>, src.Raw(), static_cast<hcommRounding_t>(mode), count);
}

// ---- Matrix products ----

// Dense, row-major matrices: c is m by n, a is m by k, and b is k by n.
struct MmadParams {
  size_t m, n, k;
  bool accumulate = false;  // Adds the product to c.
  bool transposeB = false;  // b is n by k.
};

// c = a b, where c overlaps neither. The order of the sum, and so its last bits, may vary with the
// shape and the processor.
template <class T>
void Mmad(Tensor<float> c, Tensor<T> a, Source<T> b, const MmadParams& params,
          Site site = Site::Here()) {
  const hcommMmadShape_t shape{params.m, params.n, params.k, params.accumulate, params.transposeB};
  detail::call("Mmad", site, hcommKernelMmad, detail::kTypeRead<T>, c.Raw(), a.Raw(), b.Raw(),
               &shape);
}

}  // namespace hcomm::kernel
// NOLINTEND(readability-identifier-naming)

#endif
