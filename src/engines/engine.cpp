#include "engines/engine.h"

#include "engines/aicpu/aicpu_engine.h"
#include "engines/ccu/ccu_engine.h"
#include "engines/host/host_engine.h"

namespace hcomm::engines {

namespace {

template <class Kind>
EnginePair pairOf(device::Lane& lane, const Duty& first, auto... arguments) {
  return {std::make_unique<Kind>(lane, first.instruments, arguments...),
          std::make_unique<Kind>(lane, lane.pairwise, arguments...)};
}

EnginePair makePair(EngineKind kind, device::Lane& lane, const CcuConfig& config,
                    const Duty& first) {
  switch (kind) {
    case EngineKind::kHost: return pairOf<HostEngine>(lane, first);
    case EngineKind::kAicpuUncached: return pairOf<AicpuEngine>(lane, first, nullptr);
    case EngineKind::kAicpu: return pairOf<AicpuEngine>(lane, first, &TaskCache::ofDevice());
    case EngineKind::kCcuSched: return CcuEngine::create(DataPath::kMemory, lane, config, first);
    case EngineKind::kCcuMs: return CcuEngine::create(DataPath::kBuffers, lane, config, first);
    case EngineKind::kAuto: break;
  }
  fail(hcommInternalError, "AUTO is a choice among engines, not an engine");
}

}  // namespace

EnginePair makeEngines(EngineKind kind, device::Lane& lane, const CcuConfig& config) {
  return makePair(kind, lane, config, {lane.collective, lane.segment->ranks()});
}

EnginePair makePairwiseEngines(EngineKind kind, device::Lane& lane, const CcuConfig& config) {
  return makePair(kind, lane, config, {lane.pairwise, 1});
}

}  // namespace hcomm::engines
