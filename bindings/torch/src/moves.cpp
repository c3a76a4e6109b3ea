// The backend's collectives that only move data.
#include "autograd.h"
#include "backend.h"

namespace hcomm::pytorch {

using c10d::OpType;

Backend::Result Backend::broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) {
  const at::Tensor& tensor = sole(tensors);
  const int root = checkedRank(options.rootRank, size_);
  const Elements elements(tensor.scalar_type());
  Buffers buffers;
  void* data = (rank_ == root ? buffers.read(tensor) : buffers.write(tensor)).data();
  if (rank_ == root) buffers.addResults(tensor);
  return submit(describe("hcomm:broadcast", OpType::BROADCAST, options), buffers, [&](auto stream) {
    return hcommBcast(data, elements.countOf(tensor.numel()), elements.type, root, comm_, stream);
  });
}

Backend::Result Backend::allGatherEach(const Call& call, c10::ArrayRef<Pair> pairs) {
  struct Part {
    const void* send;
    void* recv;
    Blocks blocks;
  };
  Buffers buffers;
  c10::SmallVector<Part, 1> parts;
  for (const auto& [output, input] : pairs) {
    Blocks blocks = Blocks::of(output, input.front().scalar_type(), size_);
    blocks.requireFits(input.front(), rank_);
    const Bytes recv = buffers.write(output);
    const Bytes send = buffers.read(input, recv, blocks.byteOffset(rank_));
    parts.push_back({send.data(), recv.data(), std::move(blocks)});
  }
  for (const Pair& pair : pairs) markOverwritten(pair.output);
  return submit(call, buffers, [&](hcommStream_t stream) {
    return issueEach(parts, [&](const Part& part) {
      const auto& [send, recv, blocks] = part;
      return blocks.isEven()
                 ? hcommAllGather(send, recv, blocks.count(rank_), blocks.type(), comm_, stream)
                 : hcommAllGatherv(send, blocks.count(rank_), recv, blocks.counts(),
                                   blocks.offsets(), blocks.type(), comm_, stream);
    });
  });
}

Backend::Result Backend::allgather(TensorLists& outputs, Tensors& inputs,
                                   const c10d::AllgatherOptions& options) {
  requireOnePerRank(sole(outputs), size_);
  return allGatherEach(describe("hcomm:all_gather", OpType::ALLGATHER, options),
                       Pair{sole(outputs), sole(inputs)});
}

// outputs[r][i] gets rank r's inputs[i].
Backend::Result Backend::allgather_coalesced(TensorLists& outputs, Tensors& inputs,
                                             const c10d::AllgatherOptions& options) {
  TensorLists columns(inputs.size());
  for (const Tensors& row : outputs) {
    requireSameLength(row.size(), inputs.size());
    for (size_t index = 0; index < row.size(); ++index) columns[index].push_back(row[index]);
  }
  for (const Tensors& column : columns) requireOnePerRank(column, size_);
  return allGatherEach(describe("hcomm:all_gather", OpType::ALLGATHER_COALESCED, options),
                       pairUp(columns, inputs));
}

Backend::Result Backend::all_gather_single(at::Tensor& output, at::Tensor& input,
                                           const c10d::AllgatherOptions& options) {
  return allGatherEach(describe("hcomm:all_gather", OpType::_ALLGATHER_BASE, options),
                       Pair{output, input});
}

Backend::Result Backend::all_gather_single_coalesced(Tensors& outputs, Tensors& inputs,
                                                     const c10d::AllgatherOptions& options) {
  return allGatherEach(
      describe("hcomm:all_gather", OpType::ALLGATHER_INTO_TENSOR_COALESCED, options),
      pairUp(outputs, inputs));
}

Backend::Result Backend::gatherTo(const c10d::GatherOptions& options, const Pair& pair) {
  const at::Tensor& input = pair.input.front();
  const int root = checkedRank(options.rootRank, size_);
  const Elements elements(input.scalar_type());
  Buffers buffers;
  Bytes recv;
  if (rank_ == root) {
    Blocks::of(pair.output, input.scalar_type(), size_).requireAllFit(input);
    recv = buffers.write(pair.output);
  }
  const Bytes send = buffers.read(input, recv, recv.size() / size_ * root);
  if (rank_ == root) markOverwritten(pair.output);
  return submit(describe("hcomm:gather", OpType::GATHER, options), buffers, [&](auto stream) {
    return hcommGather(send.data(), recv.data(), elements.countOf(input.numel()), elements.type,
                       root, comm_, stream);
  });
}

Backend::Result Backend::gather(TensorLists& outputs, Tensors& inputs,
                                const c10d::GatherOptions& options) {
  if (rank_ != options.rootRank) return gatherTo(options, {{}, sole(inputs)});
  requireOnePerRank(sole(outputs), size_);
  return gatherTo(options, {sole(outputs), sole(inputs)});
}

Backend::Result Backend::gather_single(at::Tensor& output, at::Tensor& input,
                                       const c10d::GatherOptions& options) {
  return gatherTo(options, {output, input});
}

Backend::Result Backend::scatter(Tensors& outputs, TensorLists& inputs,
                                 const c10d::ScatterOptions& options) {
  const at::Tensor& output = sole(outputs);
  const int root = checkedRank(options.rootRank, size_);
  const Elements elements(output.scalar_type());
  Buffers buffers;
  const Bytes recv = buffers.write(output);
  Bytes send;
  if (rank_ == root) {
    requireOnePerRank(sole(inputs), size_);
    Blocks::of(sole(inputs), output.scalar_type(), size_).requireAllFit(output);
    send = buffers.read(sole(inputs), recv, -std::ssize(recv) * root);
  }
  return submit(describe("hcomm:scatter", OpType::SCATTER, options), buffers, [&](auto stream) {
    return hcommScatter(send.data(), recv.data(), elements.countOf(output.numel()), elements.type,
                        root, comm_, stream);
  });
}

// Even if this rank's blocks are equal, another's may not be.
Backend::Result Backend::exchangeUnevenly(const Call& call, const Pair& pair,
                                          const Blocks& received, const Blocks& sent) {
  Buffers buffers;
  const Bytes recv = buffers.write(pair.output);
  const Bytes send = buffers.read(pair.input, recv, std::nullopt);
  if (call.type == OpType::ALLTOALL) markOverwritten(pair.output);
  return submit(call, buffers, [&](hcommStream_t stream) {
    return hcommAlltoAllv(send.data(), sent.counts(), sent.offsets(), recv.data(),
                          received.counts(), received.offsets(), sent.type(), comm_, stream);
  });
}

Backend::Result Backend::alltoall(Tensors& outputs, Tensors& inputs,
                                  const c10d::AllToAllOptions& options) {
  requireOnePerRank(outputs, size_);
  requireOnePerRank(inputs, size_);
  const at::ScalarType scalar = inputs.front().scalar_type();
  return exchangeUnevenly(describe("hcomm:all_to_all", OpType::ALLTOALL, options),
                          {outputs, inputs}, Blocks::of(outputs, scalar, size_),
                          Blocks::of(inputs, scalar, size_));
}

Backend::Result Backend::all_to_all_single(at::Tensor& output, at::Tensor& input,
                                           Splits& outputSplits, Splits& inputSplits,
                                           const c10d::AllToAllOptions& options) {
  requireType(output, input.scalar_type());
  const Call call = describe("hcomm:all_to_all", OpType::ALLTOALL_BASE, options);
  const Blocks received = Blocks::ofRows(output, outputSplits, size_);
  const Blocks sent = Blocks::ofRows(input, inputSplits, size_);
  if (!outputSplits.empty() || !inputSplits.empty()) {
    return exchangeUnevenly(call, {output, input}, received, sent);
  }
  TORCH_CHECK_VALUE(output.numel() == input.numel(), "hcomm: the output has ", output.numel(),
                    " elements, but the input has ", input.numel());
  Buffers buffers;
  const Bytes recv = buffers.write(output);
  const Bytes send = buffers.read(input, recv, 0);
  return submit(call, buffers, [&](hcommStream_t stream) {
    return hcommAlltoAll(send.data(), recv.data(), sent.count(0), sent.type(), comm_, stream);
  });
}

}  // namespace hcomm::pytorch
