#include "communicator.h"

#include <c10/util/Exception.h>

#include <map>
#include <mutex>

namespace hcomm::pytorch {
namespace {

// For hcomm's worker thread to end a call that needs nothing more from the peers.
constexpr Timeout kGraceBeforeAbort{1000};

struct Directory {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Communicator>> byName;
};

Directory& directory() {
  static auto* const instance = new Directory;  // Other threads may outlive static objects.
  return *instance;
}

void checkAs(const std::string& label, hcommResult_t result) {
  TORCH_CHECK_VALUE(result != hcommInvalidArgument, label, ": ", hcommGetLastError(nullptr));
  TORCH_CHECK_WITH(DistBackendError, result == hcommSuccess, label, ": ",
                   hcommGetErrorString(result), ": ", hcommGetLastError(nullptr),
                   result == hcommTimeout ? " (the process group's timeout sets this limit)" : "");
}

}  // namespace

void check(hcommResult_t result) {
  if (result != hcommSuccess) checkAs("hcomm", result);
}

Communicator::Communicator(hcommComm_t handle, Timeout timeout, std::string label)
    : handle_(handle), label_(std::move(label)), timeout_(timeout) {
  check(hcommCommUserRank(handle_, &rank_));
  check(hcommCommCount(handle_, &size_));
}

// Queued calls own their communicator, so there are none to wait for.
Communicator::~Communicator() { end(Ending::kDestroyed); }

void Communicator::publishAs(const std::string& groupName) {
  const std::lock_guard guard(directory().mutex);
  std::erase_if(directory().byName, [](const auto& entry) { return entry.second.expired(); });
  directory().byName[groupName] = weak_from_this();
}

std::shared_ptr<Communicator> Communicator::find(const std::string& groupName) {
  const std::lock_guard guard(directory().mutex);
  const auto entry = directory().byName.find(groupName);
  auto found = entry != directory().byName.end() ? entry->second.lock() : nullptr;
  TORCH_CHECK_VALUE(found && found->ending_ == Ending::kNone, "hcomm: process group '", groupName,
                    "' does not use the hcomm backend, or has been destroyed");
  return found;
}

void Communicator::abortAllBusy() {
  const auto deadline = std::chrono::steady_clock::now() + kGraceBeforeAbort;
  const std::lock_guard guard(directory().mutex);
  for (const auto& [name, entry] : directory().byName) {
    const auto communicator = entry.lock();
    if (!communicator) continue;
    for (const auto& request : communicator->requests_.outstanding()) {
      const auto left = deadline - std::chrono::steady_clock::now();
      if (request->endsWithin(std::chrono::ceil<Timeout>(left))) continue;
      communicator->abort();
      hcommEventSynchronize(request->event);
    }
  }
}

void Communicator::setTimeout(Timeout timeout) {
  check(hcommCommSetTimeout(handle_, toSeconds(timeout)));
  timeout_.store(timeout, std::memory_order_relaxed);
}

void Communicator::check(hcommResult_t result) const {
  if (result == hcommSuccess) [[likely]] {
    return;
  }
  const Ending ending = ending_;
  TORCH_CHECK_WITH(DistBackendError, result != hcommInvalidArgument || ending == Ending::kNone,
                   label_, ": the process group has been ",
                   ending == Ending::kAborted ? "aborted" : "destroyed");
  checkAs(label_, result);
}

// A coalesced call may lag behind its parts, so it says nothing about what is unmatched.
void Communicator::shutdown() {
  const auto requests = requests_.outstanding();
  for (const auto& request : requests) {
    if (request->kind == RequestKind::kCollective || request->kind == RequestKind::kSend) {
      hcommEventSynchronize(request->event);
    }
  }
  for (const auto& request : requests) {
    if (request->kind != RequestKind::kReceive) continue;
    if (!request->endsWithin(kGraceBeforeAbort)) abort();
  }
  end(Ending::kDestroyed);
}

// An abort goes ahead even if it comes second, to free a thread that is blocked in destroying.
void Communicator::end(Ending how) {
  Ending before = Ending::kNone;
  const bool first = ending_.compare_exchange_strong(before, how);
  if (how == Ending::kAborted) {
    hcommCommAbort(handle_);
  } else if (first) {
    hcommCommDestroy(handle_);
  }
}

}  // namespace hcomm::pytorch
