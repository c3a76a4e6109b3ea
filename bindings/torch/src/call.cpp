#include "call.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "completion_threads.h"

namespace hcomm::pytorch {
namespace {

template <class Action>
std::exception_ptr exceptionFrom(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

// Only the communicator has a timeout, whose passing names the absent ranks. A shorter one would
// also fail a receive that has long been waiting, so it is set only once this call is overdue.
void runWithOwnTimeout(Communicator& communicator, Timeout limit, Issue issue) {
  const auto apply = [&](Timeout timeout) {
    hcommCommSetTimeout(communicator.handle(), toSeconds(timeout));
  };
  const auto request = communicator.requests().take(RequestKind::kCollective);
  const auto restore = c10::make_scope_exit([&] { apply(communicator.timeout()); });
  if (communicator.timeout() != Timeout::zero()) apply(std::max(limit, communicator.timeout()));

  const auto error = exceptionFrom([&] { communicator.check(issue(request->stream)); });
  check(hcommEventRecord(request->event, request->stream));
  if (!request->endsWithin(limit)) apply(limit);
  const hcommResult_t result = hcommEventSynchronize(request->event);
  if (error) std::rethrow_exception(error);
  communicator.check(result);
}

}  // namespace

void runInline(Communicator& communicator, const Call& call, Buffers& buffers, Issue issue) {
  RECORD_USER_SCOPE(call.title);
  const bool hasOwnTimeout = call.timeout > Timeout::zero();
  if (!hasOwnTimeout || buffers.stagesInputs()) communicator.requests().awaitCollectives();
  buffers.copyIn();
  hasOwnTimeout ? runWithOwnTimeout(communicator, call.timeout, issue)
                : communicator.check(issue(nullptr));
  buffers.copyOut();
}

c10::intrusive_ptr<QueuedCall> QueuedCall::start(std::shared_ptr<Communicator> communicator,
                                                 const Call& call, Buffers buffers, Issue issue,
                                                 std::unique_ptr<int> source) {
  CompletionThreads::instance();  // Now, while a failure to start its thread can be thrown.
  buffers.shareAllocations();
  auto queued = c10::make_intrusive<QueuedCall>(std::move(communicator), call, std::move(buffers));
  queued->source_ = std::move(source);
  queued->self_ = queued;
  queued->attend([&](const Request& request) { queued->enqueue(request, issue); });
  if (queued->issueError_) {
    try {
      std::rethrow_exception(queued->issueError_);
    } catch (const c10::DistBackendError&) {  // The group has failed, and the call with it.
    }
  }
  return queued;
}

QueuedCall::QueuedCall(std::shared_ptr<Communicator> communicator, const Call& call,
                       Buffers buffers)
    : Work(communicator->rank(), call.type, call.title),
      communicator_(std::move(communicator)),
      timeout_(call.timeout),
      results_(buffers.results()),
      future_(c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors())),
      buffers_(std::move(buffers)),
      request_(communicator_->requests().take(call.kind)) {}

// The copies are on the stream too, so that calls on one tensor keep their order when it is staged.
// Part of a call may be queued when the rest fails, so even then it ends on the stream.
void QueuedCall::enqueue(const Request& request, Issue issue) {
  const auto copyIn = [](void* self) { static_cast<QueuedCall*>(self)->copy(&Buffers::copyIn); };
  const auto onEnd = [](hcommStream_t /*stream*/, hcommResult_t status, void* self) {
    static_cast<QueuedCall*>(self)->end(status);
  };
  issueError_ = exceptionFrom([&] {
    if (buffers_.stagesInputs()) check(hcommLaunchHostFunc(request.stream, copyIn, this));
    communicator_->check(issue(request.stream));
  });
  const std::exception_ptr unmarked = exceptionFrom([&] {
    check(hcommStreamAddCallback(request.stream, onEnd, this));
    check(hcommEventRecord(request.event, request.stream));
  });
  if (unmarked) {  // Out of memory, or in a forked child.
    hcommStreamSynchronize(request.stream);
    if (!issueError_) issueError_ = unmarked;
    end(hcommSystemError);
  }
}

// Does nothing if another thread has begun to settle the call.
void QueuedCall::attend(c10::function_ref<void(const Request&)> action) {
  std::unique_lock lock(stateMutex_);
  const std::shared_ptr<const Request> request = request_;
  if (!request) return;
  ++attendants_;
  lock.unlock();
  action(*request);
  lock.lock();
  --attendants_;
  const bool ended = ended_;
  lock.unlock();
  if (ended) settle();
}

void QueuedCall::copy(void (Buffers::*direction)()) noexcept {
  if (!copyError_) copyError_ = exceptionFrom([&] { (buffers_.*direction)(); });
}

// It must not drop a reference to a tensor: that can take the GIL, whose holder may be waiting for
// this stream.
void QueuedCall::end(hcommResult_t status) {
  if (status == hcommSuccess && !issueError_) copy(&Buffers::copyOut);
  const std::lock_guard guard(stateMutex_);
  ended_ = true;
  if (attendants_ == 0)
    CompletionThreads::instance().post([self = std::move(self_)] { self->settle(); });
}

void QueuedCall::settle() {
  std::unique_lock lock(stateMutex_);
  std::shared_ptr<const Request> request = std::move(request_);
  if (!request) return;
  const auto self = std::move(self_);
  const auto state = std::exchange(callbackState_, std::nullopt);
  lock.unlock();

  // The event comes right after the callback, so this hardly waits.
  std::exception_ptr error =
      exceptionFrom([&] { communicator_->check(hcommEventSynchronize(request->event)); });
  if (!error) error = copyError_;
  if (issueError_) error = issueError_;
  request.reset();
  buffers_ = {};
  finish(error);

  std::optional<at::ThreadLocalStateGuard> asAsked;
  if (state) asAsked.emplace(*state);
  // PyTorch logs what a callback of Python's raises. One in C++ has nobody else to tell.
  try {
    error ? future_->setError(error) : future_->markCompleted(results_);
  } catch (const std::exception& thrown) {
    TORCH_WARN("hcomm: a future's callback failed: ", thrown.what());
  }
}

bool QueuedCall::isCompleted() {
  attend([](const Request& request) { hcommEventQuery(request.event); });
  return future_->completed();
}

bool QueuedCall::wait(Timeout timeout) {
  const Timeout limit = timeout > Timeout::zero() ? timeout : timeout_;
  attend([&](const Request& request) {
    if (limit > Timeout::zero()) {
      request.endsWithin(limit);
    } else {
      hcommEventSynchronize(request.event);
    }
  });
  {
    const std::lock_guard guard(stateMutex_);
    TORCH_CHECK_WITH(DistBackendError, ended_, "hcomm: wait() timed out after ", limit.count(),
                     " ms; the call is still in progress, and still owns its tensors");
  }
  future_->waitAndThrow();  // Another thread may be settling it.
  if (c10d::allow_inflight_collective_as_graph_input()) synchronize();
  return true;
}

int QueuedCall::sourceRank() const {
  TORCH_CHECK(source_ && future_->hasValue(),
              "hcomm: only a receive that has succeeded has a source rank");
  return *source_;
}

// Callbacks run in the grad mode, inference mode and profiler of whoever asked for the future.
c10::intrusive_ptr<c10::ivalue::Future> QueuedCall::getFuture() {
  // While the interpreter is torn down, no other thread will complete the future. A daemon
  // thread must not wait here instead: it would keep the GIL from the one that is exiting.
  if (CompletionThreads::wasClosedHere())
    attend([](const Request& request) { hcommEventSynchronize(request.event); });
  std::optional<at::ThreadLocalState> state(std::in_place);
  const std::lock_guard guard(stateMutex_);
  if (request_) callbackState_.swap(state);
  return future_;
}

hcommResult_t QueuedCall::holdBack(hcommStream_t stream) {
  std::optional<hcommResult_t> result;
  attend([&](const Request& request) { result = hcommStreamWaitEvent(stream, request.event); });
  if (!result) future_->waitAndThrow();
  return result.value_or(hcommSuccess);
}

}  // namespace hcomm::pytorch
