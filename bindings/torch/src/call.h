// Runs one call of the backend: inline if it is synchronous, or else on a stream.
#pragma once

#include <ATen/ThreadLocalState.h>
#include <c10/util/FunctionRef.h>

#include <mutex>
#include <optional>
#include <torch/csrc/distributed/c10d/Types.hpp>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "buffers.h"
#include "communicator.h"

namespace hcomm::pytorch {

struct Call {
  const char* title;  // For the profiler.
  c10d::OpType type = c10d::OpType::UNKNOWN;
  RequestKind kind = RequestKind::kCollective;
  bool isAsync = false;
  Timeout timeout = c10d::kUnsetTimeout;
};

// Makes the call's C calls on a stream, which may be NULL, and gives the first result that is bad.
using Issue = c10::function_ref<hcommResult_t(hcommStream_t)>;

// The Issue of a coalesced call. All of its parts are checked before the first is issued.
hcommResult_t issueEach(const auto& parts, auto issuePart) {
  for (const auto& part : parts) {
    if (const hcommResult_t result = issuePart(part); result != hcommSuccess) return result;
  }
  return hcommSuccess;
}

void runInline(Communicator& communicator, const Call& call, Buffers& buffers, Issue issue);

// A call on a stream. It *ends* in a callback of that stream, on whichever thread is driving it,
// where little is allowed. It is then *settled*: its error is fetched, its memory is let go and
// its future is completed. A thread that is waiting for it does that, or else a completion thread.
class QueuedCall final : public c10d::Work {
 public:
  // Throws if hcomm refuses the arguments. Any other error is the call's result. `source` is where
  // a receive will leave its sender's rank.
  static c10::intrusive_ptr<QueuedCall> start(std::shared_ptr<Communicator> communicator,
                                              const Call& call, Buffers buffers, Issue issue,
                                              std::unique_ptr<int> source = nullptr);

  // For start().
  QueuedCall(std::shared_ptr<Communicator> communicator, const Call& call, Buffers buffers);

  bool isCompleted() override;
  bool wait(Timeout timeout) override;
  int sourceRank() const override;
  std::vector<at::Tensor> result() override { return results_; }
  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override;

  // Makes the stream's later work wait for this call, and share its error. Throws that error if the
  // call has been settled already.
  hcommResult_t holdBack(hcommStream_t stream);

 private:
  void enqueue(const Request& request, Issue issue);
  void attend(c10::function_ref<void(const Request&)> action);
  void copy(void (Buffers::*direction)()) noexcept;
  void end(hcommResult_t status);
  void settle();

  const std::shared_ptr<Communicator> communicator_;
  const Timeout timeout_;
  const std::vector<at::Tensor> results_;
  const c10::intrusive_ptr<c10::ivalue::Future> future_;
  std::unique_ptr<int> source_;

  // These belong to the stream until the call has ended, and then to the thread that settles it.
  Buffers buffers_;
  std::exception_ptr issueError_;
  std::exception_ptr copyError_;

  // For the rest. It is taken with the GIL held, so it cannot be Work's mutex, under which finish()
  // may take the GIL to restore a profiled caller's thread-local state.
  std::mutex stateMutex_;
  std::shared_ptr<const Request> request_;  // Whoever takes it settles the call.
  c10::intrusive_ptr<QueuedCall> self_;     // So that the user can drop a call that hasn't ended.
  std::optional<at::ThreadLocalState> callbackState_;
  int attendants_ = 0;  // Threads that will settle the call if they find it ended when they leave.
  bool ended_ = false;
};

}  // namespace hcomm::pytorch
