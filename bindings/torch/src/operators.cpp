#include "operators.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/from_blob.h>
#include <hcomm/fused.h>
#include <hcomm/moe.h>
#include <torch/library.h>

#include <algorithm>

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
  Buffers buffers;
  void* data = buffers.update(tensor).data();
  runInline(*communicator, {"hcomm:all_reduce"}, buffers, [&](hcommStream_t stream) {
    return hcommAllReduce(data, data, elements.countOf(tensor.numel()), elements.type, sum.op(),
                          communicator->handle(), stream);
  });
}

void allReduceAddRmsNorm(const at::Tensor& tensor, const at::Tensor& residual,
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
  runInline(*communicator, {"hcomm:all_reduce_add_rms_norm"}, buffers, [&](hcommStream_t stream) {
    return hcommAllReduceAddRmsNorm(data, sums, weights, data, tokens, hidden,
                                    static_cast<float>(epsilon), type, communicator->handle(),
                                    stream);
  });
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
}

void reduceScatterDetour(const at::Tensor& output, const at::Tensor& input,
                         const std::vector<int>& members, const c10d::ReduceOp& op,
                         const std::string& group) {
  const auto communicator = Communicator::find(group);
  const Blocks chunks = chunksOf(input, output, members);
  chunks.requireAllFit(output);
  const Reduction reduction(*communicator, op, input.scalar_type());
  const ptrdiff_t index = std::ranges::find(members, communicator->rank()) - members.begin();
  Buffers buffers;
  const Bytes recv = index == std::ssize(members) ? buffers.update(output) : buffers.write(output);
  const Bytes send = buffers.read(input, recv, -index * std::ssize(recv));
  runInline(*communicator, {"hcomm:reduce_scatter_detour"}, buffers, [&](hcommStream_t stream) {
    return hcommReduceScatterDetour(
        send.data(), recv.data(), chunks.count(0), chunks.type(), reduction.op(), members.data(),
        static_cast<int>(members.size()), communicator->handle(), stream);
  });
}

// They return nothing, which is what lets torch.compile trace an operator that mutates.
TORCH_LIBRARY(hcomm, library) {
  library.def("all_reduce_(Tensor(a!) tensor, str group_name) -> ()");
  library.def(
      "all_reduce_add_rms_norm_(Tensor(a!) tensor, Tensor(b!) residual, Tensor weight, float eps, "
      "str group_name) -> ()");
  library.impl("all_reduce_", c10::DispatchKey::CPU, TORCH_FN(allReduce));
  library.impl("all_reduce_add_rms_norm_", c10::DispatchKey::CPU, TORCH_FN(allReduceAddRmsNorm));
}

}  // namespace hcomm::pytorch
