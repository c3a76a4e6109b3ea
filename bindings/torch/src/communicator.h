// The hcomm communicator of one process group, and its errors as PyTorch's exceptions.
#pragma once

#include <hcomm/hcomm.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "requests.h"
#include "windows.h"

namespace hcomm::pytorch {

using Timeout = std::chrono::milliseconds;  // Zero is no limit, and c10d::kUnsetTimeout is unset.

inline double toSeconds(Timeout timeout) { return std::chrono::duration<double>(timeout).count(); }

// Throws unless a C call succeeded: a ValueError if it was refused, or else a DistBackendError.
void check(hcommResult_t result);

// Any thread may call any of it.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  // Takes the handle over. `label` opens every error's message.
  Communicator(hcommComm_t handle, Timeout timeout, std::string label);
  ~Communicator();

  // A group's name is how operators find it, because theirs is all that a graph can hold.
  void publishAs(const std::string& groupName);
  static std::shared_ptr<Communicator> find(const std::string& groupName);

  // For the interpreter's exit: fails what is still queued, which would outlive PyTorch.
  static void abortAllBusy();

  hcommComm_t handle() const { return handle_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  Requests& requests() { return requests_; }
  Windows& windows() { return windows_; }

  Timeout timeout() const { return timeout_.load(std::memory_order_relaxed); }
  void setTimeout(Timeout timeout);

  // Like check(), for a call that this thread has just made on this communicator or its events.
  void check(hcommResult_t result) const;

  // Finishes the collectives and sends. A receive that nothing has matched makes it an abort.
  void shutdown();
  void abort() { end(Ending::kAborted); }

 private:
  enum class Ending { kNone, kDestroyed, kAborted };

  void end(Ending how);

  const hcommComm_t handle_;  // Stale once it has ended, which hcomm detects.
  const std::string label_;
  int rank_ = 0;
  int size_ = 0;
  std::atomic<Timeout> timeout_;  // Relaxed: it publishes nothing.
  // Set before the handle goes stale, so that a call which is refused for that can say why.
  std::atomic<Ending> ending_ = Ending::kNone;
  Requests requests_;
  Windows windows_;
};

}  // namespace hcomm::pytorch
