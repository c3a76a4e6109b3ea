#include "runtime/p2p/copier.h"

#include <utility>

#include "ops/copy.h"

namespace hcomm::runtime {

Copier::Copier(std::unique_ptr<engines::Engine> engine, Telemetry& telemetry)
    : queue_(telemetry),
      telemetry_(telemetry),
      plain_(ops::copyPlan(false)),
      streamed_(ops::copyPlan(true)),
      engine_(std::move(engine)) {}

bool Copier::pull(std::byte* to, int owner, uint64_t from, uint64_t bytes) {
  auto found = pulls_.find(owner);
  if (found == pulls_.end()) found = pulls_.emplace(owner, ops::copyPlan(false, owner)).first;
  run(found->second, to, from, bytes);
  return !std::exchange(telemetry_.pullFailed, false);
}

void Copier::run(const plan::Plan& plan, std::byte* to, uint64_t from, uint64_t bytes) {
  if (bytes == 0) return;
  plan::Launch launch{.plan = &plan, .inputBytes = bytes, .outputBytes = bytes};
  launch.arguments[plan::kBytes] = bytes;
  launch.arguments[plan::kInput] = from;
  launch.arguments[plan::kOutput] = toWord(to);
  if (telemetry_.track != nullptr) [[unlikely]] {
    telemetry_.track->restart();
  }
  engine_->submit(launch, queue_);
}

}  // namespace hcomm::runtime
