// The part of a mission that moves and reduces data, once a transfer's operands have been checked.
#pragma once

#include <functional>
#include <vector>

#include "device/ccu/isa.h"
#include "device/device_comm.h"

namespace hcomm::ccu {

struct Extent {
  static constexpr int kMapped = -1;

  bool overlaps(const Extent& other) const {
    return space == other.space && toWord(start) < toWord(other.start) + other.bytes &&
           toWord(other.start) < toWord(start) + bytes;
  }

  std::byte* start = nullptr;
  uint64_t bytes = 0;
  int space = kMapped;  // Or the rank at whose private address it lies.
};

// One execution of a kMove or kReduce.
struct Movement {
  const Instruction* op;
  uint64_t bytes;  // The elements' length before any widening.
  Extent to, from;
  uint32_t event;
  int target;                          // The rank whose memory or buffer `to` is.
  transport::Flag* counter = nullptr;  // The target's cascade counter, if it adds to one.
  const uint64_t* factors = nullptr;   // For PreMulSum.
};

class DataUnit {
 public:
  // `watch` is called during a long wait, and throws if that should end.
  DataUnit(device::DeviceComm& devComm, Telemetry& telemetry, const std::function<void()>& watch,
           uint64_t streamedFrom)
      : devComm_(devComm), telemetry_(telemetry), watch_(watch), streamedFrom_(streamedFrom) {}

  // Performs the transfer. The caller sets its event.
  void perform(const Movement& movement);

  // Must precede anything that tells another thread about the performed transfers.
  void fence() {
    if (streamed_) [[unlikely]] {
      fenceStreamed();
    }
  }

 private:
  void checkLinks(const Movement& movement);
  void copy(const Movement& movement);
  void convert(const Movement& movement);
  void reduce(const Movement& movement);
  void reduceMemory(const Movement& movement);
  void lock(std::atomic<uint32_t>& reducer) const;
  void writeMapped(std::byte* to, const std::byte* from, uint64_t bytes);
  void fenceStreamed();

  device::DeviceComm& devComm_;
  Telemetry& telemetry_;
  const std::function<void()>& watch_;
  const uint64_t streamedFrom_;
  bool streamed_ = false;  // Some stores have bypassed the cache since the last fence.
  bool wasSlow_ = false;   // Whether the latest plain write to a peer was slow.
  int writesToStream_ = 0;
  std::vector<std::byte> bounce_;  // For reducing a peer's private memory.
};

}  // namespace hcomm::ccu
