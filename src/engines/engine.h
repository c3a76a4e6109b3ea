// An engine: a way of getting a Plan onto the device.
#pragma once

#include <memory>

#include "core/config.h"
#include "device/device_comm.h"
#include "device/queue.h"
#include "plan/plan.h"

namespace hcomm::engines {

// Each serves one communicator. submit() runs on the caller's side and keeps no state, so that it
// can overlap with the device's running of earlier calls.
class Engine {
 public:
  virtual ~Engine() = default;
  virtual void submit(const plan::Launch& launch, device::Queue& queue) = 0;
};

// Two engines of one kind, which are granted together and run beside each other.
struct EnginePair {
  explicit operator bool() const { return first != nullptr; }

  std::unique_ptr<Engine> first, second;
  std::string shortage;  // Why it is empty.
};

// What the first of a pair is for. The second always runs Plans of one rank, without a turn.
struct EngineOptions {
  Telemetry& telemetry;
  int ranks;  // The most that its Plans have.
};

// One engine for collectives and one for p2p. Empty if the device lacks the resources for them.
EnginePair makeEngines(EngineKind kind, device::DeviceComm& devComm, const CcuConfig& config = {});
// The same, but both run Plans of one rank.
EnginePair makeP2pEngines(EngineKind kind, device::DeviceComm& devComm, const CcuConfig& config);

}  // namespace hcomm::engines
