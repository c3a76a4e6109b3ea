// Launching a kernel, and what its blocks know of each other.
#ifndef HCOMM_KERNEL_LAUNCH_HPP
#define HCOMM_KERNEL_LAUNCH_HPP

#include <hcomm/kernel/tensor.hpp>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the language keeps Ascend C's names.
namespace hcomm::kernel {

inline constexpr int kMaxBlocks = HCOMM_KERNEL_MAX_BLOCKS;

struct LaunchConfig {
  const char* name = "kernel";  // For messages and traces.
  int blocks = 1;
  hcommStream_t stream = nullptr;  // Without one, the launch blocks.
  bool checked = false;            // HCOMM_KERNEL_CHECK=1 sets it for every launch.

  // With a communicator the launch is a collective, and the ranks must agree on the name, the
  // number of blocks and of windows, and the staging.
  hcommComm_t comm = nullptr;
  // What WindowOf() can reach. With any, the blocks start once every rank has reached the launch,
  // and it ends once every rank's blocks have.
  // NOLINTNEXTLINE(readability-redundant-member-init): -Wextra then lets a caller leave it out.
  std::vector<hcommWindow_t> windows = {};
  size_t stagingBytes = 0;  // What StagingOf() gives: up to half of HCOMM_BUFFSIZE.
};

namespace detail {

// A hcommKernelFn_t, which keeps the kernel's exceptions on this side of the boundary.
template <class Body>
void runBlock(const void* body) noexcept {
  static constexpr hcommSite_t kThrown{"an uncaught exception", nullptr, 0};
  try {
    (*static_cast<const Body*>(body))();
  } catch (const std::exception& error) {
    hcommKernelFail(error.what(), &kThrown);
  } catch (...) {
    hcommKernelFail("of an unknown type", &kThrown);
  }
}

inline hcommKernelPlace_t place() {
  hcommKernelPlace_t found{};
  check(hcommKernelGetPlace(&found));
  return found;
}

}  // namespace detail

// Runs kernel(arguments...) in each block. The arguments are copied, so the caller's tiling need
// not outlive the call, but the memory behind a tensor must outlive the kernel.
template <class Kernel, class... Arguments>
void Launch(const LaunchConfig& config, Kernel kernel, Arguments... arguments) {
  static_assert(
      (std::is_trivially_copyable_v<Kernel> && ... && std::is_trivially_copyable_v<Arguments>),
      "a kernel and its arguments are copied as bytes");
  const auto body = [=] { kernel(arguments...); };
  static_assert(alignof(decltype(body)) <= alignof(std::max_align_t));
  const hcommKernel_t launch{sizeof launch,
                             config.name,
                             detail::runBlock<decltype(body)>,
                             &body,
                             sizeof body,
                             config.blocks,
                             config.checked ? HCOMM_KERNEL_CHECKED : 0U,
                             config.comm,
                             config.windows.data(),
                             config.windows.size(),
                             config.stagingBytes};
  check(hcommKernelLaunch(&launch, config.stream));
}

inline int GetBlockIdx() { return detail::place().block; }
inline int GetBlockNum() { return detail::place().blocks; }

// Waits for every block of this rank. Each then sees what the others wrote before.
inline void SyncAll(Site site = Site::Here()) { detail::call("SyncAll", site, hcommKernelSyncAll); }

// Unless `holds`, fails the launch with a message that names the kernel, block and line.
inline void Assert(bool holds, const char* reason, Site site = Site::Here()) {
  if (!holds) detail::call("Assert", site, hcommKernelFail, reason);
}

}  // namespace hcomm::kernel
// NOLINTEND(readability-identifier-naming)

#endif
