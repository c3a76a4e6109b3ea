#include "engines/ccu/ccu_engine.h"

#include <algorithm>

#include "engines/ccu/lowering.h"
#include "engines/ccu/translator.h"

namespace hcomm::engines {
namespace {

// The launch that covers `bytes` of every block, from `offset` on.
plan::Launch pieceOf(plan::Launch launch, uint64_t offset, uint64_t bytes) {
  launch.continues = offset != 0;
  launch.arguments[plan::kBytes] = bytes;
  launch.arguments[plan::kTotal] -= offset;
  for (const auto reg : {plan::kInput, plan::kOutput, plan::kInputPlace, plan::kOutputPlace}) {
    launch.arguments[reg] += offset;
  }
  launch.inputBytes -= std::min(offset, launch.inputBytes);
  launch.outputBytes -= std::min(offset, launch.outputBytes);
  return launch;
}

}  // namespace

EnginePair CcuEngine::create(DataPath path, device::Lane& lane) {
  const auto forCollectives = ccu::needsOfAnyPlan(path, lane.segment->ranks());
  auto forBoth = ccu::needsOfAnyPlan(path, 1);
  for (size_t kind = 0; kind < forBoth.size(); ++kind) forBoth[kind] += forCollectives[kind];
  const std::shared_ptr<const ccu::Grant> grant = ccu::Grant::request(forBoth);
  if (!grant) return {};

  ccu::PerResource<ccu::Run> front = grant->runs();
  ccu::PerResource<ccu::Run> rest = front;
  for (size_t kind = 0; kind < front.size(); ++kind) {
    front[kind].count = forCollectives[kind];
    rest[kind] = {front[kind].first + front[kind].count, rest[kind].count - front[kind].count};
  }
  return {std::make_unique<CcuEngine>(path, lane, lane.collective, grant, front),
          std::make_unique<CcuEngine>(path, lane, lane.pairwise, grant, rest)};
}

CcuEngine::CcuEngine(DataPath path, device::Lane& lane, Instruments& instruments,
                     std::shared_ptr<const ccu::Grant> grant,
                     const ccu::PerResource<ccu::Run>& share)
    : path_(path),
      layout_(lane.segment->layout()),
      instruments_(instruments),
      grant_(std::move(grant)),
      share_(share),
      mission_(grant_->die(), share_, lane, instruments, ccu::tokensFor(lane.segment->ranks())) {
  mission_.allow(ccu::kScratchToken, scratch_);
}

void CcuEngine::submit(const plan::Launch& launch, device::Queue& queue) {
  const uint64_t bytes = launch.arguments[plan::kBytes];
  if (bytes <= ccu::kLongestTransfer || !launch.plan->divisible) [[likely]] {
    queue.ring({this, &launch});
    return;
  }
  for (uint64_t offset = 0; offset < bytes; offset += ccu::kLongestTransfer) {
    const plan::Launch piece =
        pieceOf(launch, offset, std::min(bytes - offset, ccu::kLongestTransfer));
    if (!queue.ring({this, &piece})) return;
  }
}

bool CcuEngine::start(const device::Descriptor& descriptor, transport::Side side) {
  const plan::Launch& launch = *descriptor.launch;
  if (launch.plan->id != planOfKernel_) makeResident(*launch.plan);

  const auto range = [&](plan::Register start, uint64_t bytes) {
    return std::span(toPointer<const std::byte>(launch.arguments[start]), bytes);
  };
  mission_.allow(ccu::kInputToken, range(plan::kInput, launch.inputBytes));
  mission_.allow(ccu::kOutputToken, range(plan::kOutput, launch.outputBytes));
  mission_.allow(ccu::kTableToken, range(plan::kTable, launch.tableBytes));
  mission_.allow(ccu::kSideToken, {side.start, layout_.sideBytes()});

  std::array<uint64_t, ccu::kKernelArguments> arguments;
  std::ranges::copy(launch.arguments, arguments.begin());
  arguments[ccu::kSideArgument] = toWord(side.start);
  for (const int rank : {0, 1}) arguments[ccu::stageArgument(rank)] = side.stageOrigin(rank);
  arguments[ccu::kScratchArgument] = toWord(scratch_.data());
  return mission_.launch(kernel_, arguments);
}

void CcuEngine::makeResident(const plan::Plan& plan) {
  ccu::Die& die = grant_->die();
  planOfKernel_ = 0;
  kernel_ = die.findKernel(this, plan.id);
  if (kernel_.empty()) {
    instruments_.add(Counter::kKernelsTranslated);
    kernel_ =
        die.loadKernel(this, plan.id, ccu::translate(ccu::lower(plan, path_, layout_), share_));
  }
  planOfKernel_ = plan.id;
}

}  // namespace hcomm::engines
