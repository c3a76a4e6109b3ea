#include "device/ccu/die.h"

#include <algorithm>
#include <boost/icl/interval_set.hpp>

#include "core/per_process.h"
#include "device/ccu/errors.h"

namespace hcomm::ccu {

// Hands out runs of consecutive ids. Each caller sees only the ids below its `limit`.
class Pool {
 public:
  explicit Pool(uint32_t size) { give({0, size}); }

  // The first run that fits. A fragmented pool can refuse a request that its total would cover.
  std::optional<Run> take(uint32_t count, uint32_t limit) {
    if (count == 0) return Run{};
    for (const Interval& gap : free_) {
      if (lengthOf(gap, limit) < count) continue;
      const Run run{gap.lower(), count};
      free_.subtract(intervalOf(run));
      return run;
    }
    return std::nullopt;
  }

  void give(Run run) { free_.add(intervalOf(run)); }

  uint32_t longestRun(uint32_t limit) const {
    uint32_t longest = 0;
    for (const Interval& gap : free_) longest = std::max(longest, lengthOf(gap, limit));
    return longest;
  }

 private:
  using Interval = boost::icl::right_open_interval<uint32_t>;

  static Interval intervalOf(Run run) { return {run.first, run.first + run.count}; }
  static uint32_t lengthOf(const Interval& gap, uint32_t limit) {
    return std::min(gap.upper(), limit) - std::min(gap.lower(), limit);
  }

  boost::icl::interval_set<uint32_t, std::less, Interval> free_;
};

Grant::Grant(const Amounts& needs, const Amounts& limits, std::optional<int> die) {
  std::string shortages;
  for (int index = die.value_or(0); index <= die.value_or(kDies - 1); ++index) {
    try {
      die_ = &Die::number(index);
      runs_ = die_->take(needs, limits);
      return;
    } catch (const Refusal& shortage) {
      shortages += fmt::format("{}{}", shortages.empty() ? "" : "; ", shortage.what());
    }
  }
  throw Refusal(HCOMM_CCU_E_UNAVAIL, shortages);
}

Grant::~Grant() { die_->release(runs_); }

Runs carve(Runs& runs, const Amounts& needs) {
  Runs front{};
  for (size_t kind = 0; kind < runs.size(); ++kind) {
    front[kind] = {runs[kind].first, needs[kind]};
    runs[kind] = {runs[kind].first + needs[kind], runs[kind].count - needs[kind]};
  }
  return front;
}

Die& Die::number(int index) { return perProcess<std::array<Die, kDies>>()[index]; }

// The storage is left uninitialised, so that it takes memory only where it is used.
Die::Die() : storage_(std::make_unique_for_overwrite<Storage>()) {
  for (const uint32_t size : kPerDie) pools_.emplace_back(size);
}

Die::~Die() = default;

Runs Die::take(const Amounts& needs, const Amounts& limits) {
  const std::lock_guard guard(mutex_);
  const Amounts longest = longestRunsLocked(limits);
  Runs runs{};
  for (size_t kind = 0; kind < runs.size(); ++kind) {
    const uint64_t count = roundUp(needs[kind], kGrantedIn[kind]);
    if (count > longest[kind]) {
      refuse(HCOMM_CCU_E_UNAVAIL, "die {} has no run of {} {} ids, its longest being {}", index(),
             count, kResourceNames[kind], longest[kind]);
    }
    runs[kind].count = count;
  }
  for (size_t kind = 0; kind < runs.size(); ++kind) {
    runs[kind] = (static_cast<Resource>(kind) == Resource::kInstruction
                      ? makeRoom(runs[kind].count, limits[kind])
                      : pools_[kind].take(runs[kind].count, limits[kind]))
                     .value();
  }
  return runs;
}

Amounts Die::longestRuns(const Amounts& limits) {
  const std::lock_guard guard(mutex_);
  return longestRunsLocked(limits);
}

Amounts Die::longestRunsLocked(const Amounts& limits) const {
  constexpr auto kCode = static_cast<size_t>(Resource::kInstruction);
  Pool instructions = pools_[kCode];
  for (const Resident& resident : kernels_) {
    if (!resident.pinned) instructions.give(resident.borrowed);
  }
  Amounts longest{};
  for (size_t kind = 0; kind < pools_.size(); ++kind) {
    longest[kind] = (kind == kCode ? instructions : pools_[kind]).longestRun(limits[kind]);
  }
  return longest;
}

void Die::release(const Runs& runs) {
  const std::lock_guard guard(mutex_);
  for (size_t kind = 0; kind < pools_.size(); ++kind) pools_[kind].give(runs[kind]);
}

void Die::clear(const Runs& runs) {
  const auto zero = [&](auto* first, Resource kind, uint32_t each = 1) {
    std::fill_n(first + runs(kind).first * each, runs(kind).count * each, 0);
  };
  zero(storage_->registers.data(), Resource::kVariable);
  zero(&storage_->registers[kFirstAddress], Resource::kAddress);
  zero(&storage_->registers[kFirstSlot], Resource::kChannel, kSlots);
  zero(storage_->events.data(), Resource::kEvent);
}

LoadedKernel Die::place(Microcode kernel, Run run) {
  const std::span code(reinterpret_cast<Instruction*>(storage_->instructions.data()) + run.first,
                       kernel.code.size());
  std::ranges::uninitialized_copy(kernel.code, code);
  return {code, std::move(kernel.symbols)};
}

const LoadedKernel* Die::findKernel(const Holder& holder, uint64_t key) {
  const std::lock_guard guard(mutex_);
  // A holder's pinned kernel is its most recent, so this loop unpins it before it can return.
  for (auto resident = kernels_.begin(); resident != kernels_.end(); ++resident) {
    if (resident->holder != holder.identity) continue;
    resident->pinned = resident->key == key;
    if (!resident->pinned) continue;
    kernels_.splice(kernels_.begin(), kernels_, resident);
    return &resident->kernel;
  }
  return nullptr;
}

const LoadedKernel* Die::loadKernel(const Holder& holder, uint64_t key, Microcode kernel) {
  const std::lock_guard guard(mutex_);
  const std::optional<Run> run = makeRoom(kernel.code.size(), holder.limit);
  // If makeRoom() failed, it has evicted every unpinned kernel, so the home run is free.
  if (!run && kernel.code.size() > holder.home.count) {
    fail(hcommSystemError,
         "a CCU kernel needs {} consecutive instructions, and others hold too many",
         kernel.code.size());
  }
  kernels_.push_front({holder.identity, key, run.value_or(Run()), true,
                       place(std::move(kernel), run.value_or(holder.home))});
  return &kernels_.front().kernel;
}

void Die::unloadKernels(const Holder& holder) {
  const std::lock_guard guard(mutex_);
  kernels_.remove_if([&](const Resident& resident) {
    const bool own = resident.holder == holder.identity;
    if (own) poolOf(Resource::kInstruction).give(resident.borrowed);
    return own;
  });
}

std::optional<Run> Die::makeRoom(uint32_t instructions, uint32_t limit) {
  Pool& pool = poolOf(Resource::kInstruction);
  for (;;) {
    if (const auto run = pool.take(instructions, limit)) return run;
    const auto oldest =
        std::ranges::find(kernels_.rbegin(), kernels_.rend(), false, &Resident::pinned);
    if (oldest == kernels_.rend()) return std::nullopt;
    pool.give(oldest->borrowed);
    kernels_.erase(std::next(oldest).base());
  }
}

Pool& Die::poolOf(Resource kind) { return pools_[static_cast<size_t>(kind)]; }

}  // namespace hcomm::ccu
