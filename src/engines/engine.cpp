#include "engines/engine.h"

#include "engines/aicpu/aicpu_engine.h"
#include "engines/ccu/ccu_engine.h"
#include "engines/host/host_engine.h"

namespace hcomm::engines {

namespace {

template <class Kind>
EnginePair pairOf(device::Lane& lane, auto... arguments) {
  return {std::make_unique<Kind>(lane, lane.collective, arguments...),
          std::make_unique<Kind>(lane, lane.pairwise, arguments...)};
}

}  // namespace

EnginePair makeEngines(EngineKind kind, device::Lane& lane, const CcuConfig& config) {
  switch (kind) {
    case EngineKind::kHost: return pairOf<HostEngine>(lane);
    case EngineKind::kAicpuUncached: return pairOf<AicpuEngine>(lane, nullptr);
    case EngineKind::kAicpu: return pairOf<AicpuEngine>(lane, &TaskCache::ofDevice());
    case EngineKind::kCcuSched: return CcuEngine::create(DataPath::kMemory, lane, config);
    case EngineKind::kCcuMs: return CcuEngine::create(DataPath::kBuffers, lane, config);
    case EngineKind::kAuto: break;
  }
  fail(hcommInternalError, "AUTO is a choice among engines, not an engine");
}

}  // namespace hcomm::engines
