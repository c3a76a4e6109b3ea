#include "autograd.h"

#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>

namespace hcomm::pytorch {

void markModified(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (impl.version_counter().enabled()) impl.bump_version();  // An inference tensor has none.
  }
}

void markOverwritten(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    if (!needsGradient(tensor) || isTrackedLeaf(tensor)) continue;
    // c10d calls a backend with autograd's dispatch keys switched off.
    const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
    const c10::impl::ForceDispatchKeyGuard withAutograd(
        keys.included_, keys.excluded_ - c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    tensor.copy_(tensor.detach());  // A copy onto itself is recorded, but touches no memory.
  }
  markModified(tensors);
}

bool needsGradient(at::TensorList tensors) {
  return std::ranges::any_of(tensors, &at::Tensor::requires_grad) && c10::GradMode::is_enabled();
}

bool isTrackedLeaf(const at::Tensor& tensor) {
  return tensor.requires_grad() && (tensor.is_view() ? tensor._base().is_leaf() : tensor.is_leaf());
}

void requireNoTangent(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK_VALUE(!tensor._fw_grad(/*level=*/0).defined(),
                      "hcomm: a tensor has a forward-mode tangent, which this operator cannot "
                      "carry; use detach()");
  }
}

}  // namespace hcomm::pytorch
