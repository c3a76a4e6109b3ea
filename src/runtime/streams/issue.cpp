#include "runtime/streams/issue.h"

#include <future>
#include <map>

#include "core/per_thread.h"
#include "device/scheduler.h"
#include "runtime/p2p/p2p_requests.h"
#include "runtime/streams/message_batch.h"
#include "runtime/streams/request.h"
#include "runtime/streams/user_stream.h"

namespace hcomm::runtime {

struct Issued {
  std::shared_ptr<Operation> operation;
  hcommStream_t stream;
};

// NOLINTNEXTLINE(bugprone-exception-escape): moving a MessageBatch allocates nothing.
struct Group {
  MessageBatch messages;  // Empty unless `operations` is.
  std::vector<Issued> operations;
  std::vector<std::pair<hcommComm_t, std::function<void()>>> bootstrapCalls;
};

namespace {

Group& openGroup() { return *threadGroups.group; }

struct GroupOfThread {
  ~GroupOfThread() { threadGroups = {}; }

  Group group;
};

// Launches the operations in the order issued, and runs those of each stream concurrently. Every
// handle is held throughout, so that nothing starts unless all can, and so that each stream
// receives its work in the communicators' call order.
void launchTogether(std::span<const Issued> all, bool fromGraph) try {
  std::shared_ptr<device::Work> blocking;
  {
    std::vector<hcommComm_t> communicators;
    std::vector<hcommStream_t> streams;
    for (const auto& [operation, stream] : all) {
      operation->listCommunicators(communicators);
      streams.push_back(stream);
    }
    const HeldAll heldCommunicators(std::move(communicators));
    const HeldAll heldStreams(std::move(streams));

    // The NULL stream comes last.
    const std::vector<hcommStream_t>& handles = heldStreams.handles();
    std::vector<device::Works> works(handles.size() + 1);
    std::vector<Operations> captured(handles.size());
    for (const auto& [operation, stream] : all) {
      const size_t index = stream == nullptr
                               ? handles.size()
                               : std::ranges::lower_bound(handles, stream) - handles.begin();
      if (stream != nullptr && heldStreams[index].isCapturing()) {
        captured[index].push_back(operation);
      } else {
        works[index].push_back(operation->launch(fromGraph));
      }
    }
    for (size_t index = 0; index < handles.size(); ++index) {
      if (!captured[index].empty()) {
        heldStreams[index].capture(inParallel(std::move(captured[index])));
      }
      if (!works[index].empty()) {
        heldStreams[index].push(device::inParallel(std::move(works[index])));
      }
    }
    if (!works.back().empty()) blocking = device::inParallel(std::move(works.back()));
  }
  if (blocking) device::driveToEnd(*blocking);
} catch (const std::bad_alloc&) {
  for (const Issued& issued : all) issued.operation->noteDropped();
  throw;
}

void runBootstrapCalls(const decltype(Group::bootstrapCalls)& calls) {
  std::vector<std::vector<std::function<void()>>> sequences;
  std::map<hcommComm_t, size_t> sequenceOf;
  for (const auto& [comm, call] : calls) {
    const size_t index = comm == nullptr
                             ? sequences.size()
                             : sequenceOf.try_emplace(comm, sequences.size()).first->second;
    sequences.resize(std::max(sequences.size(), index + 1));
    sequences[index].push_back(call);
  }
  // A future that is dropped waits for its thread, so all have ended even if one throws.
  std::vector<std::future<void>> running;
  running.reserve(sequences.size());
  for (const auto& sequence : sequences) {
    running.push_back(std::async(std::launch::async, [&sequence] {
      for (const auto& call : sequence) call();
    }));
  }
  // Report a rank's own failure, rather than the timeouts and remote errors that it causes.
  const auto isSecondary = [](const Error& error) {
    return error.result() == hcommRemoteError || error.result() == hcommTimeout;
  };
  std::optional<Error> cause;
  for (auto& each : running) {
    try {
      each.get();
    } catch (const Error& error) {
      if (!cause || (isSecondary(*cause) && !isSecondary(error))) cause = error;
    }
  }
  if (cause) throw Error(*cause);
}

}  // namespace

void startGroup() {
  ThreadGroups& own = threadGroups;
  if (own.group == nullptr) [[unlikely]] {
    own.group = &perThread<GroupOfThread>().group;
    groupsWereUsed.store(true, std::memory_order_relaxed);
  }
  ++own.depth;
}

void endGroup() {
  ThreadGroups& own = threadGroups;
  if (own.depth == 0) fail(hcommInvalidUsage, "this thread has no open hcommGroupStart");
  if (--own.depth != 0) return;
  Group& group = *own.group;
  if (!group.messages.empty() && group.bootstrapCalls.empty()) return group.messages.run();
  // This thread may open another group before these have run, in a host function that it drives.
  Group closed = std::exchange(group, {});
  if (!closed.bootstrapCalls.empty()) runBootstrapCalls(closed.bootstrapCalls);
  closed.messages.empty() ? launchTogether(closed.operations, false) : closed.messages.run();
}

void issue(std::shared_ptr<Operation> operation, hcommStream_t stream) {
  if (!isGrouped()) return issueUngrouped(std::move(operation), stream);
  if (stream != nullptr) Streams::share(stream);  // A bad handle is this call's error.
  Group& group = openGroup();
  Operations earlier = group.messages.asOperations();
  // Reserved first, so that running out of memory loses no message.
  if (!earlier.empty()) group.operations.reserve(earlier.size() + 1);
  group.messages = {};
  for (auto& message : earlier) group.operations.push_back({std::move(message), nullptr});
  group.operations.push_back({std::move(operation), stream});
}

void issueMessage(const Message& message, hcommComm_t comm, hcommStream_t stream) {
  std::shared_ptr<Communicator> communicator;
  const ThreadGroups groups =
      groupsWereUsed.load(std::memory_order_relaxed) ? threadGroups : ThreadGroups();
  if (stream == nullptr && groups.depth == 0) {
    // Holding a handle is cheaper than sharing it, and the eager path waits only briefly.
    if (const Communicators::Held held(comm, std::try_to_lock); held) {
      held->checkPeerOf(message);
      if (held->p2p().completeEagerly({&message, 1}) == 1) return;
      communicator = held->shared_from_this();
    }
  } else if (stream == nullptr && groups.group->operations.empty() &&
             groups.group->messages.accepts(comm)) {
    return groups.group->messages.add(message, comm);
  }
  if (!communicator) communicator = Communicators::share(comm);
  communicator->checkPeerOf(message);
  issueRequest<MessageRequest>(std::move(communicator), message, stream);
}

void issueUngrouped(std::shared_ptr<Operation> operation, hcommStream_t stream, bool isGraph) {
  const Issued issued{std::move(operation), stream};
  launchTogether({&issued, 1}, isGraph);
}

void issueHeld(std::shared_ptr<Operation> operation, hcommStream_t stream) {
  if (isGrouped()) return issue(std::move(operation), stream);
  const Streams::Held held(stream);
  held->isCapturing() ? held->capture(std::move(operation)) : held->push(operation->launch(false));
}

void runBootstrapCall(hcommComm_t comm, std::function<void()> call) {
  if (!isGrouped()) return call();
  openGroup().bootstrapCalls.emplace_back(comm, std::move(call));
}

}  // namespace hcomm::runtime
