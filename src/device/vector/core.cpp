#include "device/vector/core.h"

#include <mutex>
#include <utility>

#include "core/per_process.h"
#include "device/simd/float_mode.h"
#include "device/vector/fault.h"
#include "device/vector/grid.h"

namespace hcomm::vector {
namespace {

struct IdleCores {
  std::mutex mutex;
  Core* latest = nullptr;
};

}  // namespace

Core& Core::take(Grid& grid, int block) {
  auto& idle = perProcess<IdleCores>();
  std::unique_lock lock(idle.mutex);
  Core* core = idle.latest;
  if (core != nullptr) idle.latest = core->nextIdle_;
  lock.unlock();
  if (core == nullptr) core = new Core;
  core->grid_ = &grid;
  core->block_ = block;
  core->checked_ = grid.kernel().checked;
  core->local_.reset(core->checked_);
  core->pipes_.reset();
  core->lookahead_.clear();
  return *core;
}

void Core::giveBack() {
  auto& idle = perProcess<IdleCores>();
  const std::lock_guard guard(idle.mutex);
  nextIdle_ = std::exchange(idle.latest, this);
}

// Blocks run in the default floating-point mode. On x86 a fiber has a mode of its own, which it
// inherits when it is made; on Arm it shares the thread's.
void Core::resume() {
  Core* const outer = std::exchange(running, this);
  const uint64_t callers = simd::readFloatControl();
  const bool unusual = (callers & ~simd::kFloatStatusBits) != simd::kDefaultFloatControl;
  if (unusual) simd::writeFloatControl(simd::kDefaultFloatControl);
  fiber_.resume();
  if (unusual) simd::writeFloatControl(callers);
  running = outer;
}

void Core::runBlock() {
  if (!simd::inDefaultFloatMode()) simd::writeFloatControl(simd::kDefaultFloatControl);
  const Kernel& kernel = grid_->kernel();
  kernel.function(kernel.arguments);
  if (checked_) {
    try {
      static constexpr hcommSite_t kEnd{"at its end"};
      begin(kEnd);
      local_.requireQueuesEmpty();
      pipes_.requireFlagsAwaited();
    } catch (...) {
      blame();
    }
  }
  fenceStreamedStores();
  pause_ = {};
  fiber_.suspend();
}

std::string Core::describeLocation() const {
  const Kernel& kernel = grid_->kernel();
  const Peers* const peers = grid_->peers();
  return fmt::format("kernel {}{}, block {} of {}, {}", quote(kernel.name),
                     peers != nullptr ? fmt::format(" on rank {}", peers->rank()) : "", block_,
                     kernel.blocks, describe(site()));
}

Error Core::blame() {
  const Error error = currentError();
  // A bad argument has not left things unchanged, because the launch fails.
  const auto result = error.result() == hcommInvalidArgument ? hcommInvalidUsage : error.result();
  return grid_->stop({result, fmt::format("{}: {}", describeLocation(), error.what())});
}

void Core::wait(const Pause& pause) {
  fenceStreamedStores();
  pause_ = pause;
  fiber_.suspend();
  grid_->requireGoing();
}

void Core::checkAccess(hcommPipe_t pipe, const void* start, size_t bytes, bool writes) {
  if (bytes == 0 || !local_.holds(start)) return;
  const Extent extent = local_.extentOf(start, bytes);
  local_.requireInHand(extent);
  pipes_.access(pipe, extent, writes, site());
}

void Core::fenceStreamedStores() {
  if (std::exchange(streamed_, false)) simd::fenceStreamedStores();
}

}  // namespace hcomm::vector
