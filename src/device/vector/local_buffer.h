// A block's local buffer, and the queues that it is shared out to.
#pragma once

#include <memory>
#include <vector>

#include "core/units.h"
#include "device/vector/pipes.h"

namespace hcomm::vector {

class LocalBuffer {
 public:
  static constexpr size_t kBytes = HCOMM_KERNEL_LOCAL_BYTES;

  // Takes everything back. A checked launch gets its buffers filled with NaNs.
  void reset(bool checked);

  bool holds(const void* address) const { return offsetOf(address) < kBytes; }
  // Faults unless it has all been handed out.
  Extent extentOf(const void* start, size_t bytes) const;

  hcommTensor_t take(size_t bytes);
  int addQueue(int buffers, size_t bytes, int depth);

  hcommTensor_t allocTensor(int queue, const hcommSite_t& site);
  void enQue(int queue, hcommTensor_t tensor, const hcommSite_t& site);
  hcommTensor_t deQue(int queue, const hcommSite_t& site);
  void freeTensor(int queue, hcommTensor_t tensor, const hcommSite_t& site);

  // For a checked launch. requireInHand() faults if the extent is in a free or queued buffer.
  void requireInHand(Extent extent) const;
  void requireQueuesEmpty() const;

 private:
  enum class State : uint8_t { kFree, kAllocated, kQueued, kDequeued };

  struct Buffer {
    Extent extent;
    State state = State::kFree;
    uint64_t since = 0;              // Counts the moves of all buffers.
    hcommSite_t site{"InitBuffer"};  // Of its latest move.
  };

  struct Queue {
    std::vector<Buffer> buffers;
    int depth;
    int queued = 0;
  };

  struct alignas(kCacheLine) Memory {
    std::byte bytes[kBytes];
  };

  size_t offsetOf(const void* address) const { return toWord(address) - toWord(memory_.get()); }
  hcommTensor_t tensorOf(Extent extent) const;
  Queue& queueAt(int queue);
  Buffer& bufferOf(Queue& queue, hcommTensor_t tensor) const;
  static Buffer* oldest(Queue& queue, State state);
  static Buffer* firstFree(Queue& queue);
  void move(Buffer& buffer, State state, const hcommSite_t& site);

  const std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
  size_t taken_ = 0;
  bool checked_ = false;
  std::vector<Queue> queues_;
  uint64_t moves_ = 0;
};

}  // namespace hcomm::vector
