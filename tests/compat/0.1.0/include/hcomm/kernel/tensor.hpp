// Tensors, which are views of memory, and the copies between them.
#ifndef HCOMM_KERNEL_TENSOR_HPP
#define HCOMM_KERNEL_TENSOR_HPP

#include <hcomm/kernel/abi.h>

#include <algorithm>
#include <hcomm/hcomm.hpp>
#include <type_traits>

// NOLINTBEGIN(readability-identifier-naming): the language keeps Ascend C's names.
namespace hcomm::kernel {

using hcomm::Bfloat16;
using hcomm::Float16;

// Each operation's last parameter, which defaults to the line that calls it. A helper function can
// take one too and pass it on, so that a fault names the helper's caller.
struct Site {
  static constexpr Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file;
  int line;
};

namespace detail {

// Calls an entry point, whose last parameter is the site.
template <class Entry, class... Arguments>
void call(const char* operation, Site site, Entry entry, Arguments... arguments) {
  const hcommSite_t named{operation, site.file, site.line};
  check(entry(arguments..., &named));
}

}  // namespace detail

// What the two kinds of tensor share. Each operation checks its count against the tensor's size.
template <class T>
class Tensor {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Tensor() = default;
  Tensor(T* data, size_t size) : data_(data), size_(size) {}
  explicit Tensor(hcommTensor_t raw) : Tensor(static_cast<T*>(raw.data), raw.bytes / sizeof(T)) {}

  template <class Writable, class = std::enable_if_t<std::is_same_v<const Writable, T>>>
  Tensor(const Tensor<Writable>& other)  // NOLINT(*-explicit-*)
      : Tensor(other.GetPhyAddr(), other.GetSize()) {}

  // Nothing checks what is done through the address.
  T* GetPhyAddr() const { return data_; }
  size_t GetSize() const { return size_; }
  hcommTensor_t Raw() const { return {const_cast<Value*>(data_), size_ * sizeof(T)}; }

  auto GetValue(size_t index, Site site = Site::Here()) const {
    detail::call("GetValue", site, hcommKernelAccess, Raw(), sizeof(T), index, 0);
    return data_[index];
  }
  void SetValue(size_t index, T value, Site site = Site::Here()) const {
    detail::call("SetValue", site, hcommKernelAccess, Raw(), sizeof(T), index, 1);
    data_[index] = value;
  }

 protected:
  void Skip(size_t count) {
    count = std::min(count, size_);
    data_ += count;
    size_ -= count;
  }

 private:
  using Value = std::remove_const_t<T>;

  T* data_ = nullptr;
  size_t size_ = 0;
};

// A parameter that is only read, and whose type follows from another's.
template <class T>
using Source = std::type_identity_t<Tensor<const T>>;

// Part of the block's local buffer, from a TQue or a TBuf.
template <class T>
class LocalTensor : public Tensor<T> {
 public:
  using Tensor<T>::Tensor;

  // The elements from `offset` on. Beyond the end there are none.
  LocalTensor operator[](size_t offset) const {
    LocalTensor rest = *this;
    rest.Skip(offset);
    return rest;
  }
};

// Whether DataCopy's stores to a GlobalTensor go through the cache, or bypass it.
enum class CacheMode { CACHE_MODE_NORMAL, CACHE_MODE_DISABLE };

// Any other memory: the caller's, a peer's part of a window, or staging. The host can make one.
template <class T>
class GlobalTensor : public Tensor<T> {
 public:
  using Tensor<T>::Tensor;

  void SetGlobalBuffer(T* data, size_t size) { *this = {data, size}; }

  // Without a hint, the cache is bypassed when the whole tensor is too large to stay in it.
  void SetL2CacheHint(CacheMode mode) {
    footprint_ = mode == CacheMode::CACHE_MODE_DISABLE ? SIZE_MAX : 0;
  }
  size_t GetFootprint() const { return footprint_; }

  // The elements from `offset` on. Beyond the end there are none.
  GlobalTensor operator[](size_t offset) const {
    GlobalTensor rest = *this;
    rest.Skip(offset);
    return rest;
  }

 private:
  size_t footprint_ = this->GetSize() * sizeof(T);  // A part keeps that of the whole.
};

template <class T>
GlobalTensor(T*, size_t) -> GlobalTensor<T>;

// A rectangle of a matrix. The strides, in elements, lead from the start of one row to the next.
struct DataCopyParams {
  size_t rows, columns;
  size_t dstStride, srcStride;
};

// Copies into the local buffer on PIPE_MTE2, within it on PIPE_V, and elsewhere on PIPE_MTE3.
template <template <class> class Destination, class T>
void DataCopy(const Destination<T>& dst, Source<T> src, const DataCopyParams& params,
              Site site = Site::Here()) {
  static_assert(!std::is_const_v<T>, "the destination is read-only");
  hcommCopyShape_t shape{sizeof(T),        params.rows,      params.columns,
                         params.dstStride, params.srcStride, 0};
  if constexpr (std::is_same_v<Destination<T>, GlobalTensor<T>>) {
    shape.footprint = dst.GetFootprint();
  }
  detail::call("DataCopy", site, hcommKernelCopy, dst.Raw(), src.Raw(), &shape);
}

// The same for `count` consecutive elements. There is no rule of alignment.
template <template <class> class Destination, class T>
void DataCopy(const Destination<T>& dst, Source<T> src, size_t count, Site site = Site::Here()) {
  DataCopy(dst, src, DataCopyParams{1, count, count, count}, site);
}

// A hint that up to `count` elements are needed soon, which the operations that follow then fetch
// into the cache. DataCopy into the local buffer gives it by itself, for the tile after its own.
template <class T>
void Prefetch(Tensor<T> tensor, size_t count, Site site = Site::Here()) {
  const Tensor<T> wanted(tensor.GetPhyAddr(), std::min(count, tensor.GetSize()));
  detail::call("Prefetch", site, hcommKernelPrefetch, wanted.Raw());
}

}  // namespace hcomm::kernel
// NOLINTEND(readability-identifier-naming)

#endif
