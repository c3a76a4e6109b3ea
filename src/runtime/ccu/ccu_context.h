// What a communicator keeps for its users' CCU kernels.
#pragma once

#include <map>
#include <set>
#include <shared_mutex>

#include "device/ccu/tokens.h"
#include "runtime/ccu/handles.h"

namespace hcomm::runtime {

// Thread-safe.
class CcuContext {
 public:
  // `trace` may be null.
  CcuContext(device::DeviceComm& devComm, TraceFile* trace) : devComm_(devComm), trace_(trace) {}

  ccu::Tokens& tokens() { return tokens_; }
  Counters& counters() { return counters_; }  // Add to them only with addShared().

  hcommCcuChannel_t acquireChannel(std::shared_ptr<Communicator> owner, int peer, int tag, int die);
  void releaseChannel(hcommCcuChannel_t channel);
  hcommCcuIns_t add(std::shared_ptr<CcuInstance> instance);
  std::shared_ptr<CcuInstance> remove(hcommCcuIns_t instance);

  // A launch is counted from when it is issued, and holds the lock while it runs.
  void noteIssued() { unfinished_.fetch_add(1, std::memory_order_relaxed); }
  void noteFinished() { unfinished_.fetch_sub(1, std::memory_order_release); }
  bool idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
  [[nodiscard]] auto running() { return std::shared_lock(running_); }
  void trace(std::string_view kernel, Track::Time start) noexcept;

  // After a failure: returns once no kernel of any rank will touch this rank's memory.
  void quiesce();
  // Call after quiesce(). Frees the remaining handles.
  void close();

 private:
  device::DeviceComm& devComm_;
  TraceFile* const trace_;
  ccu::Tokens tokens_{devComm_};
  Counters counters_;
  std::atomic<size_t> unfinished_ = 0;  // Its release publishes a finished launch's results.
  std::shared_mutex running_;

  std::mutex mutex_;                                                 // For the rest.
  std::map<std::pair<int, int>, std::weak_ptr<ccu::Channel>> ends_;  // By peer and tag.
  std::set<hcommCcuChannel_t> channels_;
  std::set<hcommCcuIns_t> instances_;
  std::optional<Track> track_;
};

}  // namespace hcomm::runtime
