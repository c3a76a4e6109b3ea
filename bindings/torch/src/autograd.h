// Tells autograd about writes that it cannot see, because they go through raw pointers.
#pragma once

#include <ATen/core/Tensor.h>

namespace hcomm::pytorch {

// Advances the tensors' version counters, so that a backward pass which saved one of them fails.
void markModified(at::TensorList tensors);

// The same, for tensors whose old values play no part in the new ones. So no gradient reaches what
// those were computed from.
void markOverwritten(at::TensorList tensors);

bool needsGradient(at::TensorList tensors);

// Whether it is a leaf that requires a gradient, or a view of one. Neither can be given a history.
bool isTrackedLeaf(const at::Tensor& tensor);

// Refuses the dual tensors of forward-mode differentiation.
void requireNoTangent(at::TensorList tensors);

}  // namespace hcomm::pytorch
