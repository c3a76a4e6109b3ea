#include "operators.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/rms_norm.h>
#include <c10/core/GradMode.h>
#include <hcomm/fused.h>
#include <hcomm/moe.h>
#include <torch/library.h>

#include <algorithm>

#include "autograd.h"
#include "call.h"
#include "shapes.h"

namespace hcomm::pytorch {
namespace {

// A detour's input: one chunk for each member.
Blocks chunksOf(const at::Tensor& input, const at::Tensor& output,
                const std::vector<int>& members) {
  TORCH_CHECK_VALUE(!members.empty(), "hcomm: a detour needs at least one member");
  return Blocks::of(input, output.scalar_type(), static_cast<int>(members.size()));
}

void addRmsNormKernel(const at::Tensor& tensor, const at::Tensor& residual,
                      const at::Tensor& weight, double epsilon, const std::string& group) {
  requireType({residual, weight}, tensor.scalar_type());
  TORCH_CHECK_VALUE(tensor.dim() > 0 && residual.sizes() == tensor.sizes() &&
                        weight.sizes() == tensor.sizes().slice(tensor.dim() - 1),
                    "hcomm: the tensor and the residual must be [..., hidden], and the weight "
                    "[hidden], but they are ",
                    tensor.sizes(), ", ", residual.sizes(), " and ", weight.sizes());
  const auto communicator = Communicator::find(group);
  const hcommDataType_t type = exactType(tensor.scalar_type());
  const size_t hidden = weight.numel();
  const size_t tokens = hidden == 0 ? 0 : tensor.numel() / hidden;
  Buffers buffers;
  void* data = buffers.update(tensor).data();
  void* sums = buffers.update(residual).data();
  const void* weights = buffers.read(weight).data();
  markModified({tensor, residual});
  runInline(*communicator, {"hcomm:all_reduce_add_rms_norm"}, buffers, [&](hcommStream_t stream) {
    return hcommAllReduceAddRmsNorm(data, sums, weights, data, tokens, hidden,
                                    static_cast<float>(epsilon), type, communicator->handle(),
                                    stream);
  });
}

// The value of one tensor with the gradient of another.
at::Tensor withGradientOf(const at::Tensor& formula, const at::Tensor& value) {
  at::Tensor result = formula.clone();
  const c10::NoGradGuard unrecorded;
  result.copy_(value);
  return result;
}

// The kernel gives the values even when a gradient is needed, so that ranks get the same bits and
// make the same collective whichever of them need one. PyTorch's operators give the gradient.
void addRmsNormAutograd(const at::Tensor& tensor, const at::Tensor& residual,
                        const at::Tensor& weight, double epsilon, const std::string& group) {
  // Through the dispatcher, where torch.compile can trace it.
  const auto runKernel = [&](const at::Tensor& normalized, const at::Tensor& sums) {
    static const auto kOperator = c10::Dispatcher::singleton()
                                      .findSchemaOrThrow("hcomm::all_reduce_add_rms_norm_", "")
                                      .typed<decltype(addRmsNormKernel)>();
    const at::AutoDispatchBelowAutograd below;
    kOperator.call(normalized, sums, weight, epsilon, group);
  };
  requireNoTangent({tensor, residual, weight});
  if (!needsGradient({tensor, residual, weight})) return runKernel(tensor, residual);

  TORCH_CHECK_VALUE(!isTrackedLeaf(tensor) && !isTrackedLeaf(residual),
                    "hcomm: a leaf that requires a gradient cannot be changed in place; use "
                    "clone() or torch.no_grad()");
  const at::Tensor normalized = tensor.detach().clone();
  const at::Tensor sums = residual.detach().clone();
  runKernel(normalized, sums);
  const at::Tensor total = withGradientOf(residual.add(tensor), sums);
  tensor.copy_(
      withGradientOf(at::rms_norm_symint(total, weight.sym_sizes(), weight, epsilon), normalized));
  residual.copy_(total);
}

}  // namespace

at::Tensor zerosInWindow(const std::vector<int64_t>& shape, at::ScalarType scalar,
                         const std::string& group) {
  at::detail::check_size_nonnegative(shape);
  const auto communicator = Communicator::find(group);
  const std::shared_ptr<void> memory = communicator->windows().allocate(
      *communicator, at::detail::computeStorageNbytesContiguous(shape, c10::elementSize(scalar)));
  // The deleter's copy of `memory` is what frees it.
  return at::from_blob(
      memory.get(), shape, [memory](void* /*start*/) {}, at::TensorOptions(scalar));
}

void allReduce(const at::Tensor& tensor, const std::string& group) {
  const auto communicator = Communicator::find(group);
  const Elements elements(tensor.scalar_type());
  const Reduction sum(*communicator, c10d::ReduceOp(), tensor.scalar_type());
  requireNoTangent(tensor);
  Buffers buffers;
  void* data = buffers.update(tensor).data();
  markModified(tensor);
  runInline(*communicator, {"hcomm:all_reduce"}, buffers, [&](hcommStream_t stream) {
    return hcommAllReduce(data, data, elements.countOf(tensor.numel()), elements.type, sum.op(),
                          communicator->handle(), stream);
  });
}

void allReduceAddRmsNorm(const at::Tensor& tensor, const at::Tensor& residual,
                         const at::Tensor& weight, double epsilon, const std::string& group) {
  if (needsGradient({tensor, residual, weight})) {
    return addRmsNormAutograd(tensor, residual, weight, epsilon, group);
  }
  requireNoTangent({tensor, residual, weight});
  addRmsNormKernel(tensor, residual, weight, epsilon, group);
}

void allToAllDetour(const at::Tensor& output, const at::Tensor& input,
                    const std::vector<int>& members, const std::string& group) {
  const auto communicator = Communicator::find(group);
  const Blocks chunks = chunksOf(input, output, members);
  TORCH_CHECK_VALUE(output.numel() == input.numel(), "hcomm: the output has ", output.numel(),
                    " elements, but the input has ", input.numel());
  // A relay's call writes nothing, so staging has to start from what the output holds.
  const bool isRelay = std::ranges::count(members, communicator->rank()) == 0;
  Buffers buffers;
  const Bytes recv = isRelay ? buffers.update(output) : buffers.write(output);
  const Bytes send = buffers.read(input, recv, 0);
  runInline(*communicator, {"hcomm:all_to_all_detour"}, buffers, [&](hcommStream_t stream) {
    return hcommAlltoAllDetour(send.data(), recv.data(), chunks.count(0), chunks.type(),
                               members.data(), static_cast<int>(members.size()),
                               communicator->handle(), stream);
  });
  if (!isRelay) markOverwritten(output);
}

void reduceScatterDetour(const at::Tensor& output, const at::Tensor& input,
                         const std::vector<int>& members, const c10d::ReduceOp& op,
                         const std::string& group) {
  const auto communicator = Communicator::find(group);
  const Blocks chunks = chunksOf(input, output, members);
  chunks.requireAllFit(output);
  const Reduction reduction(*communicator, op, input.scalar_type());
  const ptrdiff_t index = std::ranges::find(members, communicator->rank()) - members.begin();
  const bool isRelay = index == std::ssize(members);
  Buffers buffers;
  const Bytes recv = isRelay ? buffers.update(output) : buffers.write(output);
  const Bytes send = buffers.read(input, recv, -index * std::ssize(recv));
  runInline(*communicator, {"hcomm:reduce_scatter_detour"}, buffers, [&](hcommStream_t stream) {
    return hcommReduceScatterDetour(
        send.data(), recv.data(), chunks.count(0), chunks.type(), reduction.op(), members.data(),
        static_cast<int>(members.size()), communicator->handle(), stream);
  });
  if (!isRelay) markOverwritten(output);
}

// They return nothing, which is what lets torch.compile trace an operator that mutates.
TORCH_LIBRARY(hcomm, library) {
  library.def("all_reduce_(Tensor(a!) tensor, str group_name) -> ()");
  library.def(
      "all_reduce_add_rms_norm_(Tensor(a!) tensor, Tensor(b!) residual, Tensor weight, float eps, "
      "str group_name) -> ()");
  library.impl("all_reduce_", c10::DispatchKey::CPU, TORCH_FN(allReduce));
  library.impl("all_reduce_add_rms_norm_", c10::DispatchKey::CPU, TORCH_FN(addRmsNormKernel));
  library.impl("all_reduce_add_rms_norm_", c10::DispatchKey::Autograd,
               TORCH_FN(addRmsNormAutograd));
}

}  // namespace hcomm::pytorch
