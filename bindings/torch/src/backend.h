// The c10d backend named "hcomm".
#pragma once

#include <thread>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "call.h"
#include "shapes.h"

namespace hcomm::pytorch {

// A synchronous call has finished when it returns, and gives no Work, as with NCCL.
//
// Autograd is told of a write by the same calls as on Gloo. Telling it of more would break
// programs: a version counter covers every view of a buffer, so a receive into one part would fail
// a backward pass that saved another.
class Backend final : public c10d::Backend {
 public:
  using Tensors = std::vector<at::Tensor>;
  using TensorLists = std::vector<Tensors>;
  using Splits = std::vector<int64_t>;
  using Result = c10::intrusive_ptr<c10d::Work>;

  explicit Backend(std::shared_ptr<Communicator> communicator);

  // NOLINTBEGIN(readability-identifier-naming): the names are c10d's.

  // In reductions.cpp.
  Result allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  Result allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  Result allreduce_coalesced(Tensors& tensors,
                             const c10d::AllreduceCoalescedOptions& options) override;
  Result reduce(Tensors& tensors, const c10d::ReduceOptions& options) override;
  Result reduce_scatter(Tensors& outputs, TensorLists& inputs,
                        const c10d::ReduceScatterOptions& options) override;
  Result reduce_scatter_single(at::Tensor& output, at::Tensor& input,
                               const c10d::ReduceScatterOptions& options) override;
  Result reduce_scatter_single_coalesced(Tensors& outputs, Tensors& inputs,
                                         const c10d::ReduceScatterOptions& options) override;

  // In moves.cpp.
  Result broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override;
  Result allgather(TensorLists& outputs, Tensors& inputs,
                   const c10d::AllgatherOptions& options) override;
  Result allgather_coalesced(TensorLists& outputs, Tensors& inputs,
                             const c10d::AllgatherOptions& options) override;
  Result all_gather_single(at::Tensor& output, at::Tensor& input,
                           const c10d::AllgatherOptions& options) override;
  Result all_gather_single_coalesced(Tensors& outputs, Tensors& inputs,
                                     const c10d::AllgatherOptions& options) override;
  Result gather(TensorLists& outputs, Tensors& inputs, const c10d::GatherOptions& options) override;
  Result gather_single(at::Tensor& output, at::Tensor& input,
                       const c10d::GatherOptions& options) override;
  Result scatter(Tensors& outputs, TensorLists& inputs,
                 const c10d::ScatterOptions& options) override;
  Result alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) override;
  Result all_to_all_single(at::Tensor& output, at::Tensor& input, Splits& outputSplits,
                           Splits& inputSplits, const c10d::AllToAllOptions& options) override;

  // NOLINTEND(readability-identifier-naming)

  Result send(Tensors& tensors, int peer, int tag) override;
  Result recv(Tensors& tensors, int peer, int tag) override;
  Result recvAnysource(Tensors& tensors, int tag) override;
  Result barrier(const c10d::BarrierOptions& options) override;
  void monitoredBarrier(const c10d::BarrierOptions& options, bool waitAllRanks) override;

  // Calls in between start at once, as ever, and the end gives one Work for them all. The backend
  // doesn't advertise it, so that batch_isend_irecv gives a Work for each operation, as on Gloo.
  void startCoalescing() override;
  Result endCoalescing() override;

  const std::string getBackendName() const override { return "hcomm"; }
  c10::intrusive_ptr<Options> getBackendOptions() override;
  uint64_t getSequenceNumberForGroup() override { return collectives_; }
  c10d::ErrorType getError() override;
  void setGroupUid(const std::string& name) override;
  void setTimeout(Timeout timeout) override { communicator_->setTimeout(timeout); }
  bool supportsShrinking() const override { return true; }
  c10::intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t>& excluded, int flags,
                                           const c10::intrusive_ptr<Options>& options) override;
  void abort() override { communicator_->abort(); }
  void shutdown() override { communicator_->shutdown(); }

 private:
  static Call describe(const char* title, c10d::OpType type, const auto& options) {
    return {title, type, RequestKind::kCollective, options.asyncOp, options.timeout};
  }

  Result submit(const Call& call, Buffers& buffers, Issue issue,
                std::unique_ptr<int> source = nullptr);
  Result allReduceEach(const Call& call, at::TensorList tensors, const c10d::ReduceOp& op);
  Result reduceScatterEach(const Call& call, c10::ArrayRef<Pair> pairs, const c10d::ReduceOp& op);
  Result allGatherEach(const Call& call, c10::ArrayRef<Pair> pairs);
  Result gatherTo(const c10d::GatherOptions& options, const Pair& pair);
  Result exchangeUnevenly(const Call& call, const Pair& pair, const Blocks& received,
                          const Blocks& sent);
  Result receive(const Call& call, Tensors& tensors, int peer, int tag);
  bool isCoalescing() const { return coalescer_ == std::this_thread::get_id(); }

  const std::shared_ptr<Communicator> communicator_;
  const hcommComm_t comm_;
  std::atomic<uint64_t> collectives_ = 0;  // Only a count, so it publishes nothing.
  // The thread that is coalescing, which owns `coalesced_` until it stores nobody here.
  std::atomic<std::thread::id> coalescer_;
  std::vector<c10::intrusive_ptr<QueuedCall>> coalesced_;
};

}  // namespace hcomm::pytorch
