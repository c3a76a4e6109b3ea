#include "engines/ccu/ccu_engine.h"

#include <algorithm>

#include "device/ccu/errors.h"
#include "engines/ccu/lowering.h"
#include "engines/ccu/translator.h"
#include "plan/norm_table.h"

namespace hcomm::engines {
namespace {

// The launch that covers `bytes` of every block, from `offset` on.
plan::Launch pieceOf(plan::Launch launch, uint64_t offset, uint64_t bytes) {
  launch.continues = offset != 0;
  launch.arguments[plan::kBytes] = bytes;
  launch.arguments[plan::kTotal] -= offset;
  for (const auto reg :
       {plan::kInput, plan::kOutput, plan::kInputWindowOffset, plan::kOutputWindowOffset}) {
    launch.arguments[reg] += offset;
  }
  launch.inputBytes -= std::min(offset, launch.inputBytes);
  launch.outputBytes -= std::min(offset, launch.outputBytes);
  return launch;
}

}  // namespace

EnginePair CcuEngine::create(DataPath path, device::DeviceComm& devComm, const CcuConfig& config,
                             const EngineOptions& first) {
  if (config.generation == 1) {
    return {.shortage = "the built-in kernels need generation 2 (HCOMM_CCU_GENERATION)"};
  }
  const ccu::Amounts forFirst = ccu::needsOfAnyPlan(path, first.ranks);
  ccu::Amounts forBoth = ccu::needsOfAnyPlan(path, 1);
  for (size_t kind = 0; kind < forBoth.size(); ++kind) forBoth[kind] += forFirst[kind];
  std::shared_ptr<const ccu::Grant> grant;
  try {
    grant = std::make_shared<ccu::Grant>(forBoth, config.resources);
  } catch (const ccu::Refusal& shortage) {
    return {.shortage = shortage.what()};
  }
  grant->die().clear(grant->runs());

  ccu::Runs rest = grant->runs();
  const ccu::Runs front = carve(rest, forFirst);
  return {std::make_unique<CcuEngine>(path, devComm, first.telemetry, config, grant, front),
          std::make_unique<CcuEngine>(path, devComm, devComm.p2p, config, grant, rest)};
}

CcuEngine::CcuEngine(DataPath path, device::DeviceComm& devComm, Telemetry& telemetry,
                     const CcuConfig& config, std::shared_ptr<const ccu::Grant> grant,
                     const ccu::Runs& share)
    : path_(path),
      layout_(devComm.segment->layout()),
      segmentStart_(devComm.segment->at(0)),
      telemetry_(telemetry),
      config_(config),
      grant_(std::move(grant)),
      share_(share),
      holder_{this, share(ccu::Resource::kInstruction),
              config.resources(ccu::Resource::kInstruction)},
      mission_({.die = grant_->die(),
                .devComm = devComm,
                .telemetry = telemetry,
                .config = config,
                .arguments = ccu::kKernelArguments,
                .launchTokens = ccu::tokensFor(devComm.segment->ranks())}) {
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

// From the half's start to the end of the staging that the Plan uses.
std::span<std::byte> CcuEngine::rangeOf(const transport::BufferHalf& half,
                                        const plan::Plan& plan) const {
  const uint64_t start = half.start - segmentStart_;
  const uint64_t last = plan::isPairStaging(plan.stages) ? layout_.pairHalf() : start;
  return {half.start, last + layout_.halfBytes() - start};
}

bool CcuEngine::start(const device::Descriptor& descriptor,
                      const transport::BufferHalf& bufferHalf) {
  const plan::Launch& launch = *descriptor.launch;
  if (launch.plan->id != planOfKernel_) makeResident(launch);

  const auto range = [&](plan::Register start, uint64_t bytes) {
    return std::span(toPointer<const std::byte>(launch.arguments[start]), bytes);
  };
  mission_.allow(ccu::kInputToken, range(plan::kInput, launch.inputBytes));
  mission_.allow(ccu::kOutputToken, range(plan::kOutput, launch.outputBytes));
  mission_.allow(ccu::kTableToken, range(plan::kTable, launch.tableBytes));
  mission_.allow(ccu::kHalfToken, descriptor.pairFlags != nullptr
                                      ? descriptor.pairFlags->window()
                                      : rangeOf(bufferHalf, *launch.plan));
  if (launch.plan->normalises) [[unlikely]] {
    const auto table = plan::NormTable::at(launch.arguments[plan::kTable]);
    const uint64_t rowBytes =
        launch.outputBytes == 0 ? 0 : table.hidden * sizeOf(launch.plan->type);
    mission_.allow(ccu::kResidualToken,
                   {toPointer<const std::byte>(table.residual), launch.outputBytes});
    mission_.allow(ccu::kWeightToken, {toPointer<const std::byte>(table.weight), rowBytes});
  }
  mission_.use(descriptor.pairFlags);

  std::array<uint64_t, ccu::kKernelArguments> arguments;
  std::ranges::copy(launch.arguments, arguments.begin());
  arguments[ccu::kHalfArgument] = toWord(bufferHalf.start);
  for (const int rank : {0, 1}) arguments[ccu::stageArgument(rank)] = bufferHalf.stageOrigin(rank);
  arguments[ccu::kScratchArgument] = toWord(scratch_.data());
  mission_.deliver(0, arguments);
  return mission_.launch(*kernel_);
}

void CcuEngine::makeResident(const plan::Launch& launch) {
  const plan::Plan& plan = *launch.plan;
  ccu::Die& die = grant_->die();
  planOfKernel_ = 0;
  kernel_ = die.findKernel(holder_, plan.id);
  if (kernel_ == nullptr) {
    telemetry_.add(Counter::kKernelsTranslated);
    ccu::Microcode kernel = ccu::translate(ccu::lower(plan, path_, layout_), share_, config_);
    kernel.symbols.name = fmt::format("built-in {}", nameOf(launch.signature.algorithm()));
    kernel_ = die.loadKernel(holder_, plan.id, std::move(kernel));
  }
  planOfKernel_ = plan.id;
}

}  // namespace hcomm::engines
