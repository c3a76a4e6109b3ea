// One rank's end of an attention-FFN disaggregation: its window, its engines and its calls' order.
#pragma once

#include <array>
#include <memory>

#include "device/runner.h"
#include "hcomm/moe.h"
#include "ops/moe/afd.h"
#include "runtime/communicator.h"
#include "runtime/moe/table_launch.h"
#include "runtime/objects.h"

namespace hcomm::runtime {

// Its calls are p2p requests, so they are not ordered with the collectives. Each direction has its
// own engine, so that a micro-batch can go out while an earlier one waits for its answer.
class Afd {
 public:
  enum Direction : uint8_t { kOut, kBack };

  // In an expert rank's a2e, `rows` spans the whole capacity. In an e2a it gives only the start,
  // because the number of rows is known only once the a2e has run.
  struct Buffers {
    Bytes rows, ids, scales, batchSizes, activeMask;
    uint64_t tokens = 0;
    uint64_t mostRowBytes = UINT64_MAX;  // An e2a's limit, if a rebinding sets one.
  };

  // Collective. The caller holds the communicator's handle, and has checked `config`.
  Afd(Communicator& communicator, const hcommAfdConfig_t& config);
  Afd(const Afd&) = delete;
  Afd& operator=(const Afd&) = delete;
  ~Afd();

  static ops::AfdShape shapeOf(const hcommAfdConfig_t& config, int ranks);

  const std::shared_ptr<Communicator>& communicator() const { return communicator_; }
  const hcommAfdConfig_t& config() const { return config_; }
  const ops::AfdShape& shape() const { return shape_; }
  bool isExpert() const { return shape_.isExpert(rank_); }
  EngineKind engine() const { return engine_; }
  const std::vector<int>& peers() const { return peers_; }

  // The remaining methods need the P2pContext's lock.

  // Returns the call's micro-batch number. A call that is out of order fails the communicator.
  uint64_t enqueue(Direction direction);
  // Whether the next e2a is known to move rows, because its a2e has run.
  bool owesRows() const;

  // Whether the earlier calls that this one must follow have finished.
  bool isUp(Direction direction, uint64_t batch) const;
  void begin(Direction direction, uint64_t batch, Buffers buffers);
  // Returns whether the call has finished.
  bool advance(Direction direction);
  transport::PairFlags& pairFlags(Direction direction) { return directions_[direction]->pairFlags; }

 private:
  struct DirectionState {
    Signature signature;
    plan::Plan plan;
    std::unique_ptr<engines::Engine> engine;
    transport::PairFlags pairFlags;
    device::Runner runner;
    ops::Table table;
    uint64_t issued = 0, finished = 0;
  };

  void requireAgreement() const;
  void requireLinks() const;
  void openWindow();
  void openDirections();
  std::span<std::byte> windowBytes() const;

  uint64_t rowsOf(uint64_t batch) const;
  std::atomic<uint64_t>& closedFlag(int writer, int reader) const;
  std::optional<Error> closedError(int peer) const;

  const std::shared_ptr<Communicator> communicator_;
  device::DeviceComm& devComm_;
  const int rank_;
  const hcommAfdConfig_t config_;
  const ops::AfdShape shape_;
  const ops::AfdLayout layout_;
  std::vector<int> peers_;  // Its expert rank, or its attention ranks by slot.
  uint64_t windowNumber_ = 0;
  std::shared_ptr<const transport::Window> window_;
  EngineKind engine_{};
  std::array<std::unique_ptr<DirectionState>, 2> directions_;
};

}  // namespace hcomm::runtime
