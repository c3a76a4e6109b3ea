// Moves the bytes of sends, receives and puts, as Plans on the communicator's engine.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "engines/engine.h"
#include "ops/copy.h"

namespace hcomm::runtime {

// Its Plans never wait, so each is finished when its doorbell returns.
class Copier {
 public:
  // A long copy goes in pieces of this size, so that other transfers and an abort can run between.
  static constexpr uint64_t kPieceBytes = 4 * kMiB;

  Copier(std::unique_ptr<engines::Engine> engine, Telemetry& telemetry);

  // At most kPieceBytes.
  void copy(std::byte* to, const std::byte* from, uint64_t bytes, bool streamed = false) {
    if (bytes != 0) run(streamed ? streamed_ : plain_, to, toWord(from), bytes);
  }
  // Copies `cell` to `to`, and then `from` to `cell`. `streamed` is for the first.
  void copyAndRefill(std::byte* to, std::span<std::byte> cell, const std::byte* from,
                     bool streamed);
  // Whether a refill happens depends on timing. This has the engine build it beforehand, so that
  // repeating a message builds nothing.
  void prepareRefill(bool streamed);
  // Reads the memory of rank `owner`. Returns false if the operating system refuses.
  [[nodiscard]] bool pull(std::byte* to, int owner, uint64_t from, uint64_t bytes);

 private:
  void run(const plan::Plan& plan, std::byte* to, uint64_t from, uint64_t bytes) {
    launch_.plan = &plan;
    launch_.inputBytes = launch_.outputBytes = launch_.arguments[ops::kCopyBytes] = bytes;
    launch_.arguments[plan::kInput] = from;
    launch_.arguments[plan::kOutput] = toWord(to);
    if (telemetry_.track != nullptr) [[unlikely]] {
      telemetry_.track->restart();
    }
    engine_->submit(launch_, queue_);
  }

  device::LocalQueue queue_;
  Telemetry& telemetry_;
  const plan::Plan plain_, streamed_, refill_, streamedRefill_;
  std::map<int, plan::Plan> pulls_;
  std::array<bool, 2> hasRefilled_{};  // By `streamed`.
  plan::Launch launch_;
  std::unique_ptr<engines::Engine> engine_;
};

}  // namespace hcomm::runtime
