// The backend's collectives that reduce.
#include "autograd.h"
#include "backend.h"

namespace hcomm::pytorch {

using c10d::OpType;

Backend::Result Backend::allReduceEach(const Call& call, at::TensorList tensors,
                                       const c10d::ReduceOp& op) {
  struct Part {
    void* data;
    size_t count;
    hcommDataType_t type;
    Reduction reduction;
  };
  Buffers buffers;
  c10::SmallVector<Part, 1> parts;
  for (const at::Tensor& tensor : tensors) {
    const Elements elements(tensor.scalar_type());
    parts.push_back({buffers.update(tensor).data(), elements.countOf(tensor.numel()), elements.type,
                     Reduction(*communicator_, op, tensor.scalar_type())});
  }
  if (call.type == OpType::ALLREDUCE_COALESCED) markModified(tensors);
  return submit(call, buffers, [&](hcommStream_t stream) {
    return issueEach(parts, [&](const Part& part) {
      return hcommAllReduce(part.data, part.data, part.count, part.type, part.reduction.op(), comm_,
                            stream);
    });
  });
}

Backend::Result Backend::allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) {
  return allReduceEach(describe("hcomm:all_reduce", OpType::ALLREDUCE, options), sole(tensors),
                       options.reduceOp);
}

// Only so that the refusal says what to do.
Backend::Result Backend::allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) {
  return allreduce(tensors, options);
}

Backend::Result Backend::allreduce_coalesced(Tensors& tensors,
                                             const c10d::AllreduceCoalescedOptions& options) {
  return allReduceEach(describe("hcomm:all_reduce", OpType::ALLREDUCE_COALESCED, options), tensors,
                       options.reduceOp);
}

Backend::Result Backend::reduce(Tensors& tensors, const c10d::ReduceOptions& options) {
  const at::Tensor& tensor = sole(tensors);
  const int root = checkedRank(options.rootRank, size_);
  const Elements elements(tensor.scalar_type());
  const Reduction reduction(*communicator_, options.reduceOp, tensor.scalar_type());
  Buffers buffers;
  void* data = (rank_ == root ? buffers.update(tensor) : buffers.read(tensor)).data();
  if (rank_ != root) buffers.addResults(tensor);
  return submit(describe("hcomm:reduce", OpType::REDUCE, options), buffers, [&](auto stream) {
    return hcommReduce(data, data, elements.countOf(tensor.numel()), elements.type, reduction.op(),
                       root, comm_, stream);
  });
}

Backend::Result Backend::reduceScatterEach(const Call& call, c10::ArrayRef<Pair> pairs,
                                           const c10d::ReduceOp& op) {
  struct Part {
    const void* send;
    void* recv;
    Blocks blocks;
    Reduction reduction;
  };
  Buffers buffers;
  c10::SmallVector<Part, 1> parts;
  for (const auto& [output, input] : pairs) {
    const at::ScalarType scalar = output.front().scalar_type();
    Blocks blocks = Blocks::of(input, scalar, size_);
    blocks.requireFits(output.front(), rank_);
    const Bytes recv = buffers.write(output);
    const Bytes send = buffers.read(input, recv, -static_cast<ptrdiff_t>(blocks.byteOffset(rank_)));
    parts.push_back(
        {send.data(), recv.data(), std::move(blocks), Reduction(*communicator_, op, scalar)});
  }
  for (const Pair& pair : pairs) markOverwritten(pair.output);
  return submit(call, buffers, [&](hcommStream_t stream) {
    return issueEach(parts, [&](const Part& part) {
      const auto& [send, recv, blocks, reduction] = part;
      return blocks.isEven() ? hcommReduceScatter(send, recv, blocks.count(rank_), blocks.type(),
                                                  reduction.op(), comm_, stream)
                             : hcommReduceScatterv(send, blocks.counts(), blocks.offsets(), recv,
                                                   blocks.count(rank_), blocks.type(),
                                                   reduction.op(), comm_, stream);
    });
  });
}

Backend::Result Backend::reduce_scatter(Tensors& outputs, TensorLists& inputs,
                                        const c10d::ReduceScatterOptions& options) {
  requireOnePerRank(sole(inputs), size_);
  return reduceScatterEach(describe("hcomm:reduce_scatter", OpType::REDUCE_SCATTER, options),
                           Pair{sole(outputs), sole(inputs)}, options.reduceOp);
}

Backend::Result Backend::reduce_scatter_single(at::Tensor& output, at::Tensor& input,
                                               const c10d::ReduceScatterOptions& options) {
  return reduceScatterEach(describe("hcomm:reduce_scatter", OpType::_REDUCE_SCATTER_BASE, options),
                           Pair{output, input}, options.reduceOp);
}

Backend::Result Backend::reduce_scatter_single_coalesced(
    Tensors& outputs, Tensors& inputs, const c10d::ReduceScatterOptions& options) {
  return reduceScatterEach(
      describe("hcomm:reduce_scatter", OpType::REDUCE_SCATTER_TENSOR_COALESCED, options),
      pairUp(outputs, inputs), options.reduceOp);
}

}  // namespace hcomm::pytorch
