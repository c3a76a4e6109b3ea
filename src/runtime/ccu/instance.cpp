#include "runtime/ccu/instance.h"

#include "core/quote.h"
#include "device/scheduler.h"
#include "runtime/communicator.h"

namespace hcomm::runtime {
namespace {

// Describes the first resource that is short, or returns an empty string.
std::string shortageIn(const ccu::Runs& left, const ccu::Amounts& needs) {
  for (size_t kind = 0; kind < left.size(); ++kind) {
    if (needs[kind] > left[kind].count) {
      return fmt::format("it needs {} {} ids, and the instance has {} left", needs[kind],
                         ccu::kResourceNames[kind], left[kind].count);
    }
  }
  return {};
}

}  // namespace

CcuInstance::CcuInstance(std::shared_ptr<Communicator> communicator, const Needs& needs)
    : communicator_(std::move(communicator)), hasShareForEither_(needs.back().has_value()) {
  for (int die = 0; die <= ccu::kDies; ++die) {
    if (!needs[die]) continue;
    auto grant =
        std::make_shared<const ccu::Grant>(*needs[die], communicator_->config().ccu.resources,
                                           die < ccu::kDies ? std::optional(die) : std::nullopt);
    shares_.push_back({grant, grant->runs()});
  }
}

void CcuInstance::startRound() {
  if (firstOfRound_) ccu::refuse(HCOMM_CCU_E_INTERNAL, "a round is open already");
  firstOfRound_ = kernels_.size();
  for (Share& share : shares_) share.beforeRound = share.left;
}

hcommCcuKernel_t CcuInstance::add(const char* name, hcommCcuKernelFn_t function,
                                  const void* argument) {
  requireRound();
  CcuDraft draft = CcuSession::record(*communicator_, &given(name, "name"), function, argument);
  Share& share = shareFor(draft);
  const ccu::Runs runs = carve(share.left, draft.recording.needs);
  kernels_.reserve(kernels_.size() + 1);
  return kernels_.emplace_back(Handles<hcommCcuKernel_t>::add(
      std::make_shared<CcuKernel>(communicator_, share.grant, runs, std::move(draft))));
}

// A kernel tries first the share that its dry run's descriptor would have gone into.
CcuInstance::Share& CcuInstance::shareFor(const CcuDraft& draft) {
  const size_t first = !draft.die() && hasShareForEither_ ? shares_.size() - 1 : 0;
  std::string why;
  for (size_t tried = 0; tried < shares_.size(); ++tried) {
    Share& share = shares_[(first + tried) % shares_.size()];
    if (draft.die() && draft.die() != share.grant->die().index()) continue;
    const std::string shortage = shortageIn(share.left, draft.recording.needs);
    if (shortage.empty()) return share;
    if (why.empty()) why = shortage;
  }
  ccu::refuse(HCOMM_CCU_E_UNAVAIL, "kernel {}: {}", quote(draft.recording.symbols.name),
              why.empty() ? "the instance has nothing on the die of its channels" : why);
}

void CcuInstance::endRound() {
  requireRound();
  try {
    for (const hcommCcuKernel_t kernel : std::span(kernels_).subspan(*firstOfRound_)) {
      found(kernel)->load();
    }
  } catch (...) {
    discardRound();
    throw;
  }
  firstOfRound_.reset();
}

void CcuInstance::discardRound() {
  if (!firstOfRound_) return;
  for (; kernels_.size() > *firstOfRound_; kernels_.pop_back()) held(kernels_.back()).remove();
  for (Share& share : shares_) share.left = share.beforeRound;
  firstOfRound_.reset();
}

void CcuInstance::requireRound() const {
  if (firstOfRound_) return;
  ccu::refuse(HCOMM_CCU_E_INTERNAL,
              "no round is open: call hcommCcuKernelRegisterStart, also after a failure");
}

void CcuInstance::close() {
  for (const hcommCcuKernel_t handle : std::exchange(kernels_, {})) {
    const std::shared_ptr<CcuKernel> kernel = held(handle).remove();
    // Each unfinished launch holds its kernel.
    device::driveUntil(
        [&] { return kernel.use_count() == 1 || communicator_->devComm().errorState.hasFailed(); });
  }
}

}  // namespace hcomm::runtime
