// The blocks of one launch, and which of them can run.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "device/vector/core.h"
#include "device/vector/kernel.h"
#include "device/vector/peers.h"

namespace hcomm::vector {

// A thread runs a block until it ends or waits, and then takes the next that is ready. A waiting
// block holds no thread, so any number of blocks make progress on any number of cores.
class Grid {
 public:
  // The blocks share the cores that this thread may use. `peers` is null without a communicator.
  Grid(const Kernel& kernel, Peers* peers);

  const Kernel& kernel() const { return kernel_; }
  Peers* peers() const { return peers_; }
  uint32_t magic() const;

  // Makes `error` the launch's unless it has one, and returns the one that it has. Waiting blocks
  // become ready, so that they can unwind, and the rest never start.
  Error stop(const Error& error);

  // Throws once the launch or its communicator has failed.
  void requireGoing() {
    if (stopped_.load(std::memory_order_relaxed) || (peers_ != nullptr && peers_->mustStop()))
        [[unlikely]] {
      throwFailure();
    }
  }

  // ---- For the driver. No block is running except during run(). ----

  // Returns once no block can move. If the launch has failed, throws after all blocks have ended.
  void run();

  bool hasEnded() const { return ended_ == kernel_.blocks; }
  // Changes whenever a block has moved.
  uint64_t progress() const { return resumptions_; }

  bool allWaitForRanks() const { return waitingForRanks_ == kernel_.blocks; }
  void releaseAll();

  // The blocks that wait for a flag from another rank.
  std::vector<Core*> waitingForPeers() const;
  // What to report when some blocks wait, and nothing can release them.
  Error deadlock() const;

 private:
  enum class State : uint8_t { kReady, kRunning, kWaiting, kEnded };

  [[noreturn]] void throwFailure();
  void work() noexcept;
  bool isReady(int block);
  std::optional<int> nextReady();
  void runBlock(int block) noexcept;
  void notePause(int block);

  const Kernel& kernel_;
  Peers* const peers_;
  const uint32_t loneMagic_;
  int threads_ = 1;
  cpu_set_t allowed_;  // Set only for several blocks.

  // For all that follows, while blocks run. It carries a block's writes to whoever runs next.
  std::mutex mutex_;
  std::array<State, HCOMM_KERNEL_MAX_BLOCKS> states_{};
  std::array<Core*, HCOMM_KERNEL_MAX_BLOCKS> cores_{};  // Null before and after a block.
  int next_ = 0;  // Where the search for a ready block begins, so that each gets its turn.
  int running_ = 0, waitingForBlocks_ = 0, waitingForRanks_ = 0, ended_ = 0;
  uint64_t resumptions_ = 0;
  std::optional<Error> error_;
  std::atomic<bool> stopped_ = false;  // Its release publishes `error_`, which then never changes.
};

}  // namespace hcomm::vector
