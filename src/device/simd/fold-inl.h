// The general fold: any format, any operator, any number of sources and outputs.
//
// A block of a few vectors is carried in registers through all the sources, and only then stored.
// So each byte is touched once, an output may be a source, and the cost of walking the pointer
// lists is shared by the whole block.

// Like every -inl.h, it is included once for each SIMD target, as Highway's toggling guard allows.
#if defined(HCOMM_SIMD_FOLD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_FOLD_INL_H
#undef HCOMM_SIMD_FOLD_INL_H
#else
#define HCOMM_SIMD_FOLD_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>

#include "device/simd/bfloat16_sum-inl.h"
#include "device/simd/formats-inl.h"
#include "device/simd/operators-inl.h"
#include "device/simd/simd.h"
#include "device/simd/tiled_fold.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

// A block's shape: how many vectors it has, and how one of them is loaded and stored.
template <size_t kCount>
struct WholeVectors {
  static constexpr size_t kVectors = kCount;

  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const std::byte* base, size_t index) const {
    return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(base) + index);
  }

  template <class D>
  HWY_INLINE void store(hn::Vec<D> vector, D d, std::byte* base, size_t index) const {
    hn::StoreU(vector, d, reinterpret_cast<hn::TFromD<D>*>(base) + index);
  }
};

// The first lanes of one vector. The memory behind the others is not touched.
struct FirstLanes {
  static constexpr size_t kVectors = 1;
  size_t lanes;

  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const std::byte* base, size_t index) const {
    const auto* from = reinterpret_cast<const hn::TFromD<D>*>(base) + index;
#if HWY_MEM_OPS_MIGHT_FAULT
    hn::TFromD<D> padded[hn::MaxLanes(D())] = {};
    std::memcpy(padded, from, lanes * sizeof *from);
    return hn::LoadU(d, padded);
#else
    return hn::MaskedLoad(hn::FirstN(d, lanes), d, from);
#endif
  }

  template <class D>
  HWY_INLINE void store(hn::Vec<D> vector, D d, std::byte* base, size_t index) const {
    auto* to = reinterpret_cast<hn::TFromD<D>*>(base) + index;
#if HWY_MEM_OPS_MIGHT_FAULT
    hn::TFromD<D> padded[hn::MaxLanes(D())];
    hn::StoreU(vector, d, padded);
    std::memcpy(to, padded, lanes * sizeof *to);
#else
    hn::BlendedStore(vector, hn::FirstN(d, lanes), d, to);
#endif
  }
};

template <class Format, class Op>
class Folder {
 public:
  // A FoldPass. It is never inlined, as several kernels share it.
  static HWY_NOINLINE void pass(const Fold& fold, size_t first, uint32_t divisor) {
    const size_t count = fold.count;
    size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (std::is_same_v<Format, Bfloat16> && std::is_same_v<Op, Sum>) {
      if (fold.partialIn == nullptr && fold.partialOut == nullptr) {
        i = Bfloat16Sum::sumBlocks(fold, first, divisor);
      }
    }
#endif
    for (; i + kBlockVectors * kLanes <= count; i += kBlockVectors * kLanes) {
      foldBlock(WholeVectors<kBlockVectors>(), fold, first + i, i, divisor);
    }
    for (; i + kLanes <= count; i += kLanes) {
      foldBlock(WholeVectors<1>(), fold, first + i, i, divisor);
    }
    if constexpr (kLanes > 1) {
      if (i < count) foldBlock(FirstLanes{count - i}, fold, first + i, i, divisor);
    }
  }

  static HWY_INLINE void run(const Fold& fold, uint32_t divisor = 1) {
    if (fold.streamed == 0 || fold.outputs.empty()) {
      pass(fold, 0, divisor);
    } else {
      foldInTiles(fold, {.pass = pass, .elementBytes = sizeof(Stored), .divisor = divisor});
    }
  }

 private:
  using Wide = typename Format::Wide;
  using Stored = typename Format::Stored;
  using WideTag = hn::ScalableTag<Wide>;
  using StoredTag = hn::Rebind<Stored, WideTag>;
  using Vector = hn::Vec<WideTag>;

  static constexpr size_t kLanes = hn::MaxLanes(WideTag());
  static constexpr size_t kBlockVectors = 4;

  template <class Shape>
  static HWY_INLINE void foldBlock(Shape shape, const Fold& fold, size_t from, size_t to,
                                   uint32_t divisor) {
    constexpr size_t kVectors = Shape::kVectors;
    Vector block[kVectors];

    size_t s = 0;
    if (fold.partialIn != nullptr) {
      for (size_t v = 0; v < kVectors; ++v) {
        block[v] = shape.load(WideTag(), fold.partialIn, from + v * kLanes);
      }
    } else {
      for (size_t v = 0; v < kVectors; ++v) block[v] = term(shape, fold, 0, from + v * kLanes);
      s = 1;
    }
    for (; s < fold.sources.size(); ++s) {
      for (size_t v = 0; v < kVectors; ++v) {
        block[v] = Op::apply(block[v], term(shape, fold, s, from + v * kLanes));
      }
    }

    if (std::byte* const partial = fold.partialOut) {
      for (size_t v = 0; v < kVectors; ++v) {
        shape.store(block[v], WideTag(), partial, to + v * kLanes);
      }
      return;
    }
    hn::Vec<StoredTag> results[kVectors];
    for (size_t v = 0; v < kVectors; ++v) results[v] = finish(block[v], divisor);
    for (std::byte* const output : fold.outputs) {
      for (size_t v = 0; v < kVectors; ++v) {
        shape.store(results[v], StoredTag(), output, to + v * kLanes);
      }
    }
  }

  // What source `s` contributes at `index`.
  template <class Shape>
  static HWY_INLINE Vector term(Shape shape, const Fold& fold, size_t s, size_t index) {
    const Vector value = Format::widen(shape.load(StoredTag(), fold.sources[s], index));
    if constexpr (std::is_same_v<Op, PreMulSum>) {
      Wide weight;
      std::memcpy(&weight, fold.weights[s], sizeof weight);
      return Prod::apply(value, hn::Set(WideTag(), weight));
    } else {
      return value;
    }
  }

  static HWY_INLINE hn::Vec<StoredTag> finish(Vector folded, uint32_t divisor) {
    if constexpr (std::is_floating_point_v<Wide> && std::is_same_v<Op, Sum>) {
      if (divisor != 1) folded = folded / hn::Set(WideTag(), static_cast<Wide>(divisor));
    }
    return Format::narrow(folded);
  }
};

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
