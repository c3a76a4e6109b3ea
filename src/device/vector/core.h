// A vector core: a stack, a local buffer and pipes, which run one block at a time.
#pragma once

#include <string>

#include "core/error.h"
#include "device/vector/fiber.h"
#include "device/vector/local_buffer.h"
#include "device/vector/lookahead.h"
#include "transport/sync/wait.h"

namespace hcomm::vector {

class Grid;

// Why a block has given up its thread.
struct Pause {
  enum class Reason : uint8_t { kEnded, kForBlocks, kForRanks, kForFlag };

  // For kForFlag: reads the flag again, and returns whether the awaited signal has arrived.
  bool hasSignal() {
    seen = flag->load(std::memory_order_acquire);
    return seen >> 32 == awaited >> 32 && seen >= awaited;
  }

  Reason reason = Reason::kEnded;
  const transport::Flag* flag = nullptr;
  uint64_t awaited = 0, seen = 0;
  int peer = 0;  // Who sets the flag.
};

// A block takes one when it starts and gives it back when it ends, so blocks that never wait follow
// each other through the same warm memory. The process keeps as many as it has needed at once.
class Core {
 public:
  static Core& take(Grid& grid, int block);
  void giveBack();

  // Runs the block until it pauses.
  void resume();
  Pause& pause() { return pause_; }

  // For example `kernel "add", block 3 of 8, DataCopy at "add.cpp:12"`.
  std::string describeLocation() const;

  // ---- For the running block ----

  // Null outside a kernel. A block may resume on another thread, so call this before waiting.
  static Core* current() { return running; }

  Grid& grid() const { return *grid_; }
  int block() const { return block_; }
  bool isChecked() const { return checked_; }
  LocalBuffer& local() { return local_; }
  Pipes& pipes() { return pipes_; }
  Lookahead& lookahead() { return lookahead_; }
  const hcommSite_t& site() const { return *site_; }

  // Opens an operation, whose site must last as long as it does.
  void begin(const hcommSite_t& site) { site_ = &site; }
  // Fails the launch with the exception being handled, unless it has failed, and gives its error.
  Error blame();

  // Returns once what the block waits for has happened. Throws if the launch fails first.
  void wait(const Pause& pause);

  // Notes that the current operation uses some memory, which need not be local.
  void access(hcommPipe_t pipe, const void* start, size_t bytes, bool writes) {
    if (checked_) checkAccess(pipe, start, bytes, writes);
  }

  // Streamed stores need a fence before another thread or rank can rely on them.
  void noteStreamedStores() { streamed_ = true; }
  void fenceStreamedStores();

 private:
  Core() = default;

  void runBlock();
  void checkAccess(hcommPipe_t pipe, const void* start, size_t bytes, bool writes);

  static inline thread_local constinit Core* running = nullptr;

  Grid* grid_ = nullptr;
  int block_ = 0;
  bool checked_ = false;
  bool streamed_ = false;
  const hcommSite_t* site_ = nullptr;
  Pause pause_;
  LocalBuffer local_;
  Pipes pipes_;
  Lookahead lookahead_;
  Core* nextIdle_ = nullptr;
  Fiber fiber_{[this] { runBlock(); }};
};

}  // namespace hcomm::vector
