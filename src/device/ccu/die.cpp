#include "device/ccu/die.h"

#include <algorithm>

#include "core/error.h"
#include "core/per_process.h"
#include "device/ccu/pool.h"

namespace hcomm::ccu {

std::unique_ptr<Grant> Grant::request(const PerResource<uint32_t>& needs) {
  for (Die& die : perProcess<std::array<Die, 2>>()) {
    if (const auto runs = die.take(needs)) return std::make_unique<Grant>(die, *runs);
  }
  return nullptr;
}

Grant::~Grant() { die_.release(runs_); }

// The storage is left uninitialised, so that it takes memory only where it is used.
Die::Die()
    : storage_(std::make_unique_for_overwrite<Storage>()),
      instructions_(std::make_unique<Pool>(kInstructionsPerDie)) {
  for (const uint32_t size : kPerDie) pools_.emplace_back(size);
}

Die::~Die() = default;

std::optional<PerResource<Run>> Die::take(const PerResource<uint32_t>& needs) {
  const std::lock_guard guard(mutex_);
  PerResource<Run> runs{};
  for (size_t kind = 0; kind < runs.size(); ++kind) {
    const auto run = pools_[kind].take(roundUp(needs[kind], kGrantedIn[kind]));
    if (!run) {
      while (kind-- > 0) pools_[kind].give(runs[kind]);
      return std::nullopt;
    }
    runs[kind] = *run;
  }
  std::fill_n(&storage_->events[runs(Resource::kEvent).first], runs(Resource::kEvent).count, 0);
  return runs;
}

void Die::release(const PerResource<Run>& runs) {
  const std::lock_guard guard(mutex_);
  for (size_t kind = 0; kind < pools_.size(); ++kind) pools_[kind].give(runs[kind]);
}

void Die::unloadKernels(const void* holder) {
  const std::lock_guard guard(mutex_);
  kernels_.remove_if([&](const Resident& kernel) {
    if (kernel.holder == holder) instructions_->give(kernel.code);
    return kernel.holder == holder;
  });
}

std::span<Instruction> Die::findKernel(const void* holder, uint64_t key) {
  const std::lock_guard guard(mutex_);
  // A holder's pinned kernel is its most recent, so this walk meets it no later than the one
  // sought.
  for (auto kernel = kernels_.begin(); kernel != kernels_.end(); ++kernel) {
    if (kernel->holder != holder) continue;
    kernel->pinned = kernel->key == key;
    if (!kernel->pinned) continue;
    kernels_.splice(kernels_.begin(), kernels_, kernel);
    return codeAt(kernel->code);
  }
  return {};
}

std::span<Instruction> Die::loadKernel(const void* holder, uint64_t key,
                                       std::span<const Instruction> code) {
  const std::lock_guard guard(mutex_);
  std::optional<Run> run;
  while (!(run = instructions_->take(code.size()))) {
    const auto oldest =
        std::ranges::find(kernels_.rbegin(), kernels_.rend(), false, &Resident::pinned);
    if (oldest == kernels_.rend()) {
      fail(hcommSystemError,
           "a CCU kernel needs {} consecutive instructions, and other communicators hold too many",
           code.size());
    }
    instructions_->give(oldest->code);
    kernels_.erase(std::next(oldest).base());
  }
  kernels_.push_front({holder, key, *run, true});
  std::ranges::uninitialized_copy(code, codeAt(*run));
  return codeAt(*run);
}

std::span<Instruction> Die::codeAt(Run run) {
  return {reinterpret_cast<Instruction*>(storage_->instructions.data()) + run.first, run.count};
}

}  // namespace hcomm::ccu
