#include "engines/engine.h"

#include "engines/aicpu/aicpu_engine.h"
#include "engines/ccu/ccu_engine.h"
#include "engines/host/host_engine.h"

namespace hcomm::engines {
namespace {

template <class Kind>
EnginePair pairOf(device::DeviceComm& devComm, const EngineOptions& first, auto... arguments) {
  return {std::make_unique<Kind>(devComm, first.telemetry, arguments...),
          std::make_unique<Kind>(devComm, devComm.p2p, arguments...)};
}

EnginePair makePair(EngineKind kind, device::DeviceComm& devComm, const CcuConfig& config,
                    const EngineOptions& first) {
  switch (kind) {
    case EngineKind::kHost: return pairOf<HostEngine>(devComm, first);
    case EngineKind::kAicpuUncached: return pairOf<AicpuEngine>(devComm, first, nullptr);
    case EngineKind::kAicpu: return pairOf<AicpuEngine>(devComm, first, &TaskCache::ofDevice());
    case EngineKind::kCcuSched: return CcuEngine::create(DataPath::kMemory, devComm, config, first);
    case EngineKind::kCcuMs: return CcuEngine::create(DataPath::kBuffers, devComm, config, first);
    case EngineKind::kAuto: break;
  }
  fail(hcommInternalError, "AUTO is a choice among engines, not an engine");
}

}  // namespace

EnginePair makeEngines(EngineKind kind, device::DeviceComm& devComm, const CcuConfig& config) {
  return makePair(kind, devComm, config, {devComm.collective, devComm.segment->ranks()});
}

EnginePair makeP2pEngines(EngineKind kind, device::DeviceComm& devComm, const CcuConfig& config) {
  return makePair(kind, devComm, config, {devComm.p2p, 1});
}

}  // namespace hcomm::engines
