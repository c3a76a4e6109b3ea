// Communication inside a kernel. Its waits end as a collective's do: by a timeout, an abort or a
// peer's death.
#ifndef HCOMM_KERNEL_PEERS_HPP
#define HCOMM_KERNEL_PEERS_HPP

#include <hcomm/kernel/launch.hpp>

// NOLINTBEGIN(readability-identifier-naming): the language keeps Ascend C's names.
namespace hcomm::kernel {

// Without a communicator, they give 0 and 1.
inline int GetRankId() { return detail::place().rank; }
inline int GetRankNum() { return detail::place().ranks; }

// `peer`'s part of a window that the launch lists. This rank is a peer too.
template <class T>
GlobalTensor<T> WindowOf(hcommWindow_t window, int peer, Site site = Site::Here()) {
  hcommTensor_t part{};
  detail::call("WindowOf", site, hcommKernelGetWindow, window, peer, &part);
  return GlobalTensor<T>(part);
}

// Shared scratch memory, for kernels that work without windows. It holds nothing at first. A rank
// may use its own at once, and the others' after a SyncRanks.
template <class T>
GlobalTensor<T> StagingOf(int peer, Site site = Site::Here()) {
  hcommTensor_t staging{};
  detail::call("StagingOf", site, hcommKernelGetStaging, peer, &staging);
  return GlobalTensor<T>(staging);
}

// SyncAll for every block of every rank. All must call it equally often.
inline void SyncRanks(Site site = Site::Here()) {
  detail::call("SyncRanks", site, hcommKernelSyncRanks);
}

// A cache line that one block signals on. A signal carries its launch's magic number, so what an
// earlier launch left is ignored, and a flag is never cleared. It should start as zeros.
struct alignas(64) Flag {
  uint64_t word = 0;
};

// Sets flags[0] to `value`, which is at least 1, after all that this block has written.
inline void Signal(Tensor<Flag> flags, uint32_t value = 1, Site site = Site::Here()) {
  detail::call("Signal", site, hcommKernelSignal, flags.Raw(), value);
}

// Waits until a block of rank `peer` has set flags[0] to `value` or more, in this launch.
inline void WaitSignal(Tensor<Flag> flags, int peer, uint32_t value = 1, Site site = Site::Here()) {
  detail::call("WaitSignal", site, hcommKernelWaitSignal, flags.Raw(), value, peer);
}

}  // namespace hcomm::kernel
// NOLINTEND(readability-identifier-naming)

#endif
