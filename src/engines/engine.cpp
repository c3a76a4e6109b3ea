#include "engines/engine.h"

#include "engines/aicpu/aicpu_engine.h"
#include "engines/ccu/ccu_engine.h"
#include "engines/host/host_engine.h"

namespace hcomm::engines {

std::unique_ptr<Engine> makeEngine(EngineKind kind, device::Lane& lane, Counters& counters) {
  switch (kind) {
    case EngineKind::kHost: return std::make_unique<HostEngine>(lane, counters);
    case EngineKind::kAicpuUncached: return std::make_unique<AicpuEngine>(lane, counters, nullptr);
    case EngineKind::kAicpu:
      return std::make_unique<AicpuEngine>(lane, counters, &TaskCache::ofDevice());
    case EngineKind::kCcuSched: return CcuEngine::create(DataPath::kMemory, lane, counters);
    case EngineKind::kCcuMs: return CcuEngine::create(DataPath::kBuffers, lane, counters);
    case EngineKind::kAuto: break;
  }
  fail(hcommInternalError, "AUTO is a choice among engines, not an engine");
}

}  // namespace hcomm::engines
