#include "buffers.h"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/copy_native.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>

#include "allocation.h"

namespace hcomm::pytorch {
namespace {

void requireUsable(const at::Tensor& tensor) {
  TORCH_CHECK_VALUE(tensor.layout() == at::kStrided && !tensor.is_nested(),
                    "hcomm: sparse and nested tensors are not supported, and this one's layout is ",
                    tensor.layout(), "; use to_dense(), or a Gloo group");
  TORCH_CHECK_VALUE(tensor.is_cpu(), "hcomm: tensors must be on the CPU, not on ", tensor.device());
  TORCH_CHECK_VALUE(!tensor.is_quantized(),
                    "hcomm: quantized tensors are not supported; use int_repr()");
  if (tensor.numel() == 0) return;
  // FSDP and others free a tensor by resizing its storage.
  const size_t reach = at::detail::computeStorageNbytes(
      tensor.sizes(), tensor.strides(), tensor.element_size(), tensor.storage_offset());
  TORCH_CHECK_VALUE(tensor.storage().nbytes() >= reach, "hcomm: a tensor needs ", reach,
                    " bytes, but its storage has only ", tensor.storage().nbytes());
  TORCH_CHECK_VALUE(tensor.storage().data() != nullptr,
                    "hcomm: a tensor has no memory of its own; of a DTensor, use to_local()");
}

bool isPlain(const at::Tensor& tensor) {
  return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
}

// Where the tensors lie, if they are plain and adjacent, as the chunks of one tensor are.
std::optional<Bytes> ownMemory(at::TensorList tensors, bool isWritten) {
  for (const at::Tensor& tensor : tensors) requireUsable(tensor);
  Bytes all;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    // Asking for a mutable pointer ends the sharing of a lazily cloned tensor.
    auto* start = static_cast<std::byte*>(isWritten ? tensor.mutable_data_ptr()
                                                    : const_cast<void*>(tensor.const_data_ptr()));
    if (!isPlain(tensor) || (!all.empty() && start != all.data() + all.size())) return {};
    all = {start - all.size(), all.size() + tensor.nbytes()};
  }
  return all;
}

bool overlap(Bytes a, Bytes b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

void copy(at::Tensor& to, const at::Tensor& from) {
  if (isPlain(to) && isPlain(from)) {
    std::memcpy(to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes());
  } else {
    at::native::copy_(to, from);
  }
}

at::Tensor tensorOn(at::Storage storage, caffe2::TypeMeta type) {
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                  c10::DispatchKeySet(c10::DispatchKey::CPU), type);
}

// The same elements, through a storage of its own that nobody can resize. It owns no memory.
at::Tensor aliasOf(const at::Tensor& tensor) {
  const at::Storage& storage = tensor.storage();
  at::DataPtr data(const_cast<void*>(storage.data()), at::kCPU);
  at::Tensor alias =
      tensorOn({at::Storage::use_byte_size_t(), storage.nbytes(), std::move(data)}, tensor.dtype());
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                     tensor.storage_offset());
  alias._set_conj(tensor.is_conj());
  alias._set_neg(tensor.is_neg());
  return alias;
}

// A contiguous tensor of `like`'s shape and type, at an offset in `storage`.
at::Tensor viewLike(const at::Tensor& like, const at::Storage& storage, size_t offset) {
  at::Tensor view = tensorOn(storage, like.dtype());
  view.unsafeGetTensorImpl()->set_sizes_contiguous(like.sizes());
  view.unsafeGetTensorImpl()->set_storage_offset(offset / like.element_size());
  return view;
}

}  // namespace

Bytes Buffers::read(at::TensorList tensors, Bytes output, std::optional<ptrdiff_t> inPlace) {
  const std::optional<Bytes> own = ownMemory(tensors, false);
  hold(tensors);
  if (!own || (overlap(*own, output) && own->data() - output.data() != inPlace))
    return stage(tensors, true, false);
  return *own;
}

void Buffers::hold(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() != 0) storages_.push_back(tensor.storage());
  }
}

void Buffers::shareAllocations() {
  for (const at::Storage& storage : storages_) allocations_.push_back(shareAllocation(storage));
}

Bytes Buffers::addOutput(at::TensorList tensors, bool isRead) {
  const std::optional<Bytes> own = ownMemory(tensors, true);
  hold(tensors);
  addResults(tensors);
  return own ? *own : stage(tensors, isRead, true);
}

Bytes Buffers::stage(at::TensorList tensors, bool isRead, bool isWritten) {
  size_t bytes = 0;
  for (const at::Tensor& tensor : tensors) bytes += tensor.nbytes();
  const at::Storage staging(at::Storage::use_byte_size_t(), bytes, c10::GetCPUAllocator());
  size_t offset = 0;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    TORCH_CHECK_VALUE(!isWritten || at::has_internal_overlap(tensor) != at::MemOverlap::Yes,
                      "hcomm: an output's elements share memory, as after expand(); use clone()");
    if (isWritten) tensor.mutable_data_ptr();  // Ends lazy sharing, which the alias cannot do.
    const Copy both{aliasOf(tensor), viewLike(tensor, staging, offset)};
    if (isRead) copiesIn_.push_back(both);
    if (isWritten) copiesOut_.push_back(both);
    offset += tensor.nbytes();
  }
  return {static_cast<std::byte*>(staging.mutable_data()), bytes};
}

void Buffers::copyIn() {
  for (auto& [tensor, staged] : copiesIn_) copy(staged, tensor);
}

void Buffers::copyOut() {
  for (auto& [tensor, staged] : copiesOut_) copy(tensor, staged);
}

}  // namespace hcomm::pytorch
