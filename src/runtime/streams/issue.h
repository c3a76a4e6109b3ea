// Sends an operation where it belongs: into the thread's group, a capture, or a stream.
// With none of them, it runs at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>

#include "runtime/objects.h"
#include "runtime/p2p/message.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

struct Group;

// A thread's groups. Each access to thread-local data is a call, or several if it has a
// constructor.
struct ThreadGroups {
  int depth = 0;           // How many are open.
  Group* group = nullptr;  // What they hold. It lasts from startGroup() to the thread's end.
};
inline constinit thread_local ThreadGroups threadGroups;
// Checking this first spares a program without groups the thread-local access. Relaxed: a thread
// needs to see only its own store.
inline std::atomic<bool> groupsWereUsed = false;

inline bool isGrouped() {
  return groupsWereUsed.load(std::memory_order_relaxed) && threadGroups.depth != 0;
}
// Whether a call on `stream` runs to its end before it returns.
inline bool isBlocking(hcommStream_t stream) { return stream == nullptr && !isGrouped(); }

void startGroup();
void endGroup();

// Outside a group, the caller must hold no handle, and with a NULL stream both return once the
// operation has finished. issueUngrouped() ignores groups, and is for local work and graphs.
void issue(std::shared_ptr<Operation> operation, hcommStream_t stream);
void issueUngrouped(std::shared_ptr<Operation> operation, hcommStream_t stream,
                    bool isGraph = false);

// The same for a send or a receive, whose peer it checks. The caller holds no handle.
void issueMessage(const Message& message, hcommComm_t comm, hcommStream_t stream);

// For a caller that holds the operation's communicator, and has a stream or an open group.
void issueHeld(std::shared_ptr<Operation> operation, hcommStream_t stream);

// Runs a blocking bootstrap call now, or at the end of the open group. There, calls with the same
// non-null `comm` run in order, and the rest concurrently, as they may wait for each other.
void runBootstrapCall(hcommComm_t comm, std::function<void()> call);

// Holds several handles of one kind. Everyone takes them in the same order, and communicators
// before streams, so no two threads can each hold what the other wants.
template <class Handle>
class HeldAll {
 public:
  explicit HeldAll(std::vector<Handle> handles) : handles_(std::move(handles)) {
    std::ranges::sort(handles_);
    handles_.erase(std::unique(handles_.begin(), handles_.end()), handles_.end());
    std::erase(handles_, nullptr);
    held_ = decltype(held_)(handles_.size());
    for (size_t index = 0; index < held_.size(); ++index) held_[index].emplace(handles_[index]);
  }

  const std::vector<Handle>& handles() const { return handles_; }
  auto& operator[](size_t index) const { return **held_[index]; }

 private:
  std::vector<Handle> handles_;
  std::vector<std::optional<typename Handles<Handle>::Held>> held_;
};

}  // namespace hcomm::runtime
