#include "runtime/p2p/copier.h"

#include <utility>

namespace hcomm::runtime {

Copier::Copier(std::unique_ptr<engines::Engine> engine, Telemetry& telemetry)
    : queue_(telemetry),
      telemetry_(telemetry),
      plain_(ops::copyPlan(false)),
      streamed_(ops::copyPlan(true)),
      refill_(ops::refillPlan(false)),
      streamedRefill_(ops::refillPlan(true)),
      engine_(std::move(engine)) {}

void Copier::copyAndRefill(std::byte* to, std::span<std::byte> cell, const std::byte* from,
                           bool streamed) {
  launch_.arguments[plan::kTable] = toWord(cell.data());
  launch_.tableBytes = cell.size();
  run(streamed ? streamedRefill_ : refill_, to, toWord(from), cell.size());
  launch_.tableBytes = 0;
}

void Copier::prepareRefill(bool streamed) {
  if (!std::exchange(hasRefilled_[streamed ? 1 : 0], true))
    copyAndRefill(nullptr, {}, nullptr, streamed);
}

bool Copier::pull(std::byte* to, int owner, uint64_t from, uint64_t bytes) {
  auto found = pulls_.find(owner);
  if (found == pulls_.end()) found = pulls_.emplace(owner, ops::copyPlan(false, owner)).first;
  run(found->second, to, from, bytes);
  return !std::exchange(telemetry_.pullFailed, false);
}

}  // namespace hcomm::runtime
