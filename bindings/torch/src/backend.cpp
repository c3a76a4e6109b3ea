#include "backend.h"

#include <algorithm>

namespace hcomm::pytorch {

using c10d::OpType;

Backend::Backend(std::shared_ptr<Communicator> communicator)
    : c10d::Backend(communicator->rank(), communicator->size()),
      communicator_(std::move(communicator)),
      comm_(communicator_->handle()) {
  init();
}

Backend::Result Backend::submit(const Call& call, Buffers& buffers, Issue issue,
                                std::unique_ptr<int> source) {
  if (call.kind == RequestKind::kCollective) collectives_.fetch_add(1, std::memory_order_relaxed);
  if (!call.isAsync) {
    runInline(*communicator_, call, buffers, issue);
    return {};
  }
  auto queued =
      QueuedCall::start(communicator_, call, std::move(buffers), issue, std::move(source));
  if (isCoalescing()) coalesced_.push_back(queued);
  return queued;
}

Backend::Result Backend::send(Tensors& tensors, int peer, int tag) {
  Buffers buffers;
  const Bytes data = buffers.read(sole(tensors));
  buffers.addResults(tensors);
  return submit({"hcomm:send", OpType::SEND, RequestKind::kSend, true}, buffers, [&](auto stream) {
    return hcommSendTagged(data.data(), data.size(), hcommUint8, peer, tag, comm_, stream);
  });
}

Backend::Result Backend::receive(const Call& call, Tensors& tensors, int peer, int tag) {
  Buffers buffers;
  const Bytes data = buffers.write(sole(tensors));
  auto source = std::make_unique<int>();
  const auto issue = [&, sender = source.get()](hcommStream_t stream) {
    return hcommRecvTagged(data.data(), data.size(), hcommUint8, peer, tag, sender, comm_, stream);
  };
  return submit(call, buffers, issue, std::move(source));
}

Backend::Result Backend::recv(Tensors& tensors, int peer, int tag) {
  return receive({"hcomm:recv", OpType::RECV, RequestKind::kReceive, true}, tensors,
                 checkedRank(peer, size_), tag);
}

Backend::Result Backend::recvAnysource(Tensors& tensors, int tag) {
  return receive({"hcomm:recvAnySource", OpType::RECVANYSOURCE, RequestKind::kReceive, true},
                 tensors, HCOMM_ANY_SOURCE, tag);
}

Backend::Result Backend::barrier(const c10d::BarrierOptions& options) {
  Buffers none;
  return submit(describe("hcomm:barrier", OpType::BARRIER, options), none,
                [&](hcommStream_t stream) { return hcommBarrier(comm_, stream); });
}

// Any barrier that times out names all of the ranks that are missing.
void Backend::monitoredBarrier(const c10d::BarrierOptions& options, bool /*waitAllRanks*/) {
  barrier({.timeout = options.timeout, .asyncOp = false});
}

void Backend::startCoalescing() {
  std::thread::id nobody;
  TORCH_CHECK(coalescer_.compare_exchange_strong(nobody, std::this_thread::get_id()),
              "hcomm: this process group is coalescing already");
}

Backend::Result Backend::endCoalescing() {
  TORCH_CHECK(isCoalescing(), "hcomm: this thread has not started coalescing");
  const auto calls = std::exchange(coalesced_, {});
  coalescer_ = std::thread::id();
  Buffers none;
  // It may stand for receives, so like one it must hold up nothing else.
  return submit({"hcomm:coalesced", OpType::COALESCED, RequestKind::kCoalesced, true}, none,
                [&](hcommStream_t stream) {
                  return issueEach(calls, [&](const auto& call) { return call->holdBack(stream); });
                });
}

c10::intrusive_ptr<Backend::Options> Backend::getBackendOptions() {
  auto options = c10::make_intrusive<Options>(getBackendName(), communicator_->timeout());
  options->group_name = getGroupUid();
  return options;
}

c10d::ErrorType Backend::getError() {
  hcommResult_t error = hcommInvalidUsage;  // It stays so if the group has been ended.
  hcommCommGetAsyncError(comm_, &error);
  switch (error) {
    case hcommSuccess: return c10d::ErrorType::SUCCESS;
    case hcommTimeout: return c10d::ErrorType::TIMEOUT;
    case hcommRemoteError: return c10d::ErrorType::REMOTE_ERROR;
    default: return c10d::ErrorType::COMM_ERROR;
  }
}

void Backend::setGroupUid(const std::string& name) {
  c10d::Backend::setGroupUid(name);
  communicator_->publishAs(name);
}

// PyTorch's flags have NCCL's values, and so hcomm's.
c10::intrusive_ptr<c10d::Backend> Backend::shrink(const std::vector<int64_t>& excluded, int flags,
                                                  const c10::intrusive_ptr<Options>& options) {
  std::vector<int> ranks(excluded.size());
  std::ranges::transform(excluded, ranks.begin(),
                         [&](int64_t rank) { return checkedRank(rank, size_); });
  const Timeout timeout = options ? options->timeout : communicator_->timeout();
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.timeout = toSeconds(timeout);
  hcommComm_t shrunk = nullptr;
  communicator_->check(hcommCommShrink(comm_, ranks.data(), static_cast<int>(ranks.size()), &shrunk,
                                       &config, flags));
  return c10::make_intrusive<Backend>(
      std::make_shared<Communicator>(shrunk, timeout, "hcomm, in a shrunk group"));
}

}  // namespace hcomm::pytorch
