// C entry points: sends, receives, the one-sided calls, and groups.
#include "api/boundary.h"
#include "api/communicator.h"
#include "api/issue.h"
#include "api/pairwise/errands.h"
#include "api/window.h"
#include "device/scheduler.h"

using namespace hcomm;
using namespace hcomm::api;

namespace {

Message rebind(Message message, const Rebinder& rebinder) {
  message.buffer = rebinder(message.buffer);
  return message;
}

Put rebind(Put put, const Rebinder& rebinder) {
  put.from = rebinder(put.from);
  return put;
}

SignalWaits rebind(SignalWaits waits, const Rebinder& /*rebinder*/) { return waits; }

template <class AnyErrand, class Request>
class Deferred final : public Operation {
 public:
  Deferred(std::shared_ptr<Communicator> communicator, Request request)
      : communicator_(std::move(communicator)), request_(std::move(request)) {}

  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    return std::make_shared<AnyErrand>(Communicator::courierOf(communicator_), request_);
  }

  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    return std::make_shared<Deferred>(communicator_, rebind(request_, rebinder));
  }

 private:
  const std::shared_ptr<Communicator> communicator_;
  const Request request_;
};

// An errand takes no turn and so never holds the handle: it goes on whatever other threads are
// blocked in.
template <class AnyErrand, class Request>
void issueErrand(std::shared_ptr<Communicator> communicator, Request request,
                 hcommStream_t stream) {
  communicator->lane().health.require();
  if (stream != nullptr || isGrouped()) {
    return issue(
        std::make_shared<Deferred<AnyErrand, Request>>(std::move(communicator), std::move(request)),
        stream);
  }
  AnyErrand errand(Communicator::courierOf(std::move(communicator)), std::move(request));
  device::driveToEnd(errand);
}

Bytes checkedElements(const void* start, size_t count, hcommDataType_t type, const char* name) {
  const DataType element = checkedType(type);
  return checkedBuffer(start, checkedCount(count, "the count") * sizeOf(element), element, name);
}

void issueMessage(Message message, Bytes buffer, hcommComm_t comm, hcommStream_t stream) {
  std::shared_ptr<Communicator> communicator = Communicators::share(comm);
  if (message.sending || message.peer != HCOMM_ANY_SOURCE) {
    checkedRank(message.peer, communicator->self().ranks, "peer");
  }
  message.buffer = {const_cast<std::byte*>(buffer.data()), buffer.size()};
  issueErrand<MessageErrand>(std::move(communicator), message, stream);
}

void checkSignal(const hcommWaitSignalDesc_t& signal, unsigned flags,
                 const Communicator& communicator) {
  checkedRank(signal.peer, communicator.self().ranks, "peer");
  if (signal.sigIdx < 0 || signal.sigIdx >= HCOMM_SIGNALS) {
    fail(hcommInvalidArgument, "sigIdx is {}, but must be from 0 to {}", signal.sigIdx,
         HCOMM_SIGNALS - 1);
  }
  if (signal.ctx != 0 || flags != 0) {
    fail(hcommInvalidArgument, "ctx is {} and flags is {}, but both must be 0", signal.ctx, flags);
  }
  if (signal.opCnt < 0) fail(hcommInvalidArgument, "opCnt is {}", signal.opCnt);
}

}  // namespace

hcommResult_t hcommSend(const void* send, size_t count, hcommDataType_t type, int peer,
                        hcommComm_t comm, hcommStream_t stream) {
  return guarded(__func__, [&] {
    issueMessage({.sending = true, .peer = peer}, checkedElements(send, count, type, "send"), comm,
                 stream);
  });
}

hcommResult_t hcommRecv(void* recv, size_t count, hcommDataType_t type, int peer, hcommComm_t comm,
                        hcommStream_t stream) {
  return guarded(__func__, [&] {
    issueMessage({.peer = peer}, checkedElements(recv, count, type, "recv"), comm, stream);
  });
}

hcommResult_t hcommSendTagged(const void* send, size_t count, hcommDataType_t type, int peer,
                              int tag, hcommComm_t comm, hcommStream_t stream) {
  return guarded(__func__, [&] {
    issueMessage({.sending = true, .peer = peer, .tag = tag},
                 checkedElements(send, count, type, "send"), comm, stream);
  });
}

hcommResult_t hcommRecvTagged(void* recv, size_t count, hcommDataType_t type, int peer, int tag,
                              int* source, hcommComm_t comm, hcommStream_t stream) {
  return guarded(__func__, [&] {
    issueMessage({.peer = peer, .tag = tag, .source = source},
                 checkedElements(recv, count, type, "recv"), comm, stream);
  });
}

hcommResult_t hcommPutSignal(const void* send, size_t count, hcommDataType_t type, int peer,
                             hcommWindow_t window, size_t offset, int sigIdx, int ctx,
                             unsigned int flags, hcommComm_t comm, hcommStream_t stream) {
  return guarded(__func__, [&] {
    std::shared_ptr<Communicator> communicator = Communicators::share(comm);
    checkSignal({0, peer, sigIdx, ctx}, flags, *communicator);
    const Bytes from = checkedElements(send, count, type, "send");
    const std::shared_ptr<const Window> target = Windows::share(window);
    target->requireOwner(comm);
    auto to = target->reach(peer, offset, from.size());
    if (peer == communicator->self().rank &&
        overlap(from, to.window->own.subspan(offset, from.size()))) {
      fail(hcommInvalidArgument, "send overlaps the place in this rank's window that it is put to");
    }
    issueErrand<PutErrand>(std::move(communicator),
                           Put{from, to.address, std::move(to.window), peer, sigIdx}, stream);
  });
}

hcommResult_t hcommSignal(int peer, int sigIdx, int ctx, unsigned int flags, hcommComm_t comm,
                          hcommStream_t stream) {
  return guarded(__func__, [&] {
    std::shared_ptr<Communicator> communicator = Communicators::share(comm);
    checkSignal({0, peer, sigIdx, ctx}, flags, *communicator);
    issueErrand<PutErrand>(std::move(communicator), Put{.peer = peer, .signal = sigIdx}, stream);
  });
}

hcommResult_t hcommWaitSignal(int nDesc, hcommWaitSignalDesc_t* descs, hcommComm_t comm,
                              hcommStream_t stream) {
  return guarded(__func__, [&] {
    std::shared_ptr<Communicator> communicator = Communicators::share(comm);
    if (nDesc < 0) fail(hcommInvalidArgument, "nDesc is {}", nDesc);
    if (nDesc > 0) required(descs, "descs");
    SignalWaits waits(descs, descs + nDesc);
    for (const hcommWaitSignalDesc_t& wait : waits) checkSignal(wait, 0, *communicator);
    issueErrand<SignalErrand>(std::move(communicator), std::move(waits), stream);
  });
}

hcommResult_t hcommGroupStart() { return guarded(__func__, startGroup); }

hcommResult_t hcommGroupEnd() { return guarded(__func__, endGroup); }
