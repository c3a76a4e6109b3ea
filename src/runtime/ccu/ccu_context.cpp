#include "runtime/ccu/ccu_context.h"

#include "runtime/ccu/instance.h"
#include "runtime/communicator.h"

namespace hcomm::runtime {
namespace {

// Whoever takes a handle off its list is the one to free it.
template <class Handle>
void unlist(std::mutex& mutex, std::set<Handle>& list, Handle handle) {
  const std::lock_guard guard(mutex);
  if (list.erase(handle) == 0) {
    ccu::refuse(HCOMM_CCU_E_NOT_FOUND, "the {} has been destroyed", kHandleKind<Handle>.name);
  }
}

}  // namespace

hcommCcuChannel_t CcuContext::acquireChannel(std::shared_ptr<Communicator> owner, int peer, int tag,
                                             int die) {
  const std::lock_guard guard(mutex_);
  devComm_.errorState.require();  // Under the lock, so that close() misses no channel.
  if (!devComm_.linkChecker.topology().reaches(devComm_.segment->rank(), peer)) {
    ccu::refuse(HCOMM_CCU_E_PARA, "the topology has no link to rank {}", peer);
  }
  std::weak_ptr<ccu::Channel>& taken = ends_[{peer, tag}];
  if (!taken.expired()) {
    ccu::refuse(HCOMM_CCU_E_PARA, "this rank already holds the channel to rank {} with tag {}",
                peer, tag);
  }
  auto end = std::make_shared<ccu::Channel>(*devComm_.segment, peer, tag,
                                            owner->config().ccu.resources, die);
  taken = end;
  auto channel = std::make_shared<CcuChannel>(CcuChannel{std::move(owner), std::move(end)});
  return *channels_.insert(Handles<hcommCcuChannel_t>::add(std::move(channel))).first;
}

void CcuContext::releaseChannel(hcommCcuChannel_t channel) {
  unlist(mutex_, channels_, channel);
  held(channel).remove();
}

hcommCcuIns_t CcuContext::add(std::shared_ptr<CcuInstance> instance) {
  const std::lock_guard guard(mutex_);
  devComm_.errorState.require();
  return *instances_.insert(Handles<hcommCcuIns_t>::add(std::move(instance))).first;
}

std::shared_ptr<CcuInstance> CcuContext::remove(hcommCcuIns_t instance) {
  unlist(mutex_, instances_, instance);
  return held(instance).remove();
}

void CcuContext::trace(std::string_view kernel, Track::Time start) noexcept try {
  constexpr int kRow = 2;
  if (trace_ == nullptr) return;
  const std::lock_guard guard(mutex_);
  if (!track_) track_.emplace(*trace_, kRow, "CCU kernels");
  track_->call({kernel, "CCU", "user's kernel", start, true});
} catch (const std::bad_alloc&) {  // The launch must end all the same.
}

void CcuContext::quiesce() {
  { const std::lock_guard stopped(running_); }
  tokens_.revokeAll();
}

void CcuContext::close() {
  std::unique_lock lock(mutex_);
  const auto instances = std::exchange(instances_, {});
  const auto channels = std::exchange(channels_, {});
  lock.unlock();
  for (const hcommCcuIns_t instance : instances) held(instance).remove()->close();
  for (const hcommCcuChannel_t channel : channels) held(channel).remove();
}

}  // namespace hcomm::runtime
