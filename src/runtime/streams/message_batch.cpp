#include "runtime/streams/message_batch.h"

#include <algorithm>
#include <utility>

#include "core/scope_exit.h"
#include "runtime/p2p/p2p_requests.h"
#include "runtime/streams/request.h"

namespace hcomm::runtime {

void MessageBatch::add(const Message& message, hcommComm_t comm) {
  const auto check = [&](Communicator& communicator) {
    communicator.checkPeerOf(message);
    communicator.devComm().errorState.require();
  };
  // Only sharing the handle again tells a failed communicator from a destroyed one.
  if (empty() || communicator_->devComm().errorState.hasFailed()) {
    std::shared_ptr<Communicator> shared = Communicators::share(comm);
    check(*shared);
    communicator_ = std::move(shared);
    messages_.clear();
  } else {
    check(*communicator_);
  }
  const bool goesLast = !message.sending || messages_.empty() || messages_.back().sending;
  failCommOnOom(comm, [&] { messages_.push_back(message); });
  if (!goesLast) {
    const auto last = messages_.end() - 1;
    std::rotate(std::ranges::partition_point(messages_.begin(), last, &Message::sending), last,
                messages_.end());
  }
}

void MessageBatch::run() {
  const std::shared_ptr<Communicator> communicator = std::move(communicator_);
  const std::span<const Message> all(messages_.data(), messages_.size());
  P2pContext& p2p = communicator->p2p();
  p2p.noteBegun();  // So that a thread which destroys the communicator waits for all of them.
  const ScopeExit finished([&] { p2p.noteFinished(); });
  const std::span rest = all.subspan(p2p.completeEagerly(all));
  if (rest.empty()) return;
  failCommOnOom(communicator->handle(), [&] {
    MessageRequest request(communicator, rest);
    device::driveToEnd(request);
  });
}

Operations MessageBatch::asOperations() const {
  Operations operations;
  if (empty()) return operations;
  for (const Message& message : messages_) {
    operations.push_back(
        std::make_shared<DeferredRequest<MessageRequest, Message>>(communicator_, message));
  }
  return operations;
}

}  // namespace hcomm::runtime
