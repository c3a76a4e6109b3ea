// Prepares a call's launch: picks its algorithm and engine, and keeps the Plans that it has made.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/log.h"
#include "engines/engine.h"
#include "ops/selection.h"
#include "runtime/call.h"
#include "runtime/engine_and_algorithm.h"

namespace hcomm::runtime {

struct Prepared {
  ops::Shape shape;
  EngineAndAlgorithm selected;
  engines::Engine* engine = nullptr;
  plan::Launch launch;
};

// Where a call's buffers lie in windows, if they do.
struct WindowOffsets {
  uint64_t input = 0, output = 0;
};

// unboundLaunch() makes the part that calls of one shape share. bindBuffers() adds the rest.
plan::Launch unboundLaunch(const plan::Plan& plan, Signature signature, const ops::Choice& choice);
inline void bindBuffers(plan::Launch& launch, Algorithm algorithm, const Call& call,
                        WindowOffsets offsets) {
  const bool byAddress = algorithm == Algorithm::kSingleCopy;
  launch.arguments[plan::kInput] = toWord(call.input.data());
  launch.arguments[plan::kOutput] = toWord(call.output.data());
  launch.arguments[plan::kTable] = toWord(call.table.data());
  launch.arguments[plan::kInputWindowOffset] =
      byAddress ? toWord(call.input.data()) : offsets.input;
  launch.arguments[plan::kOutputWindowOffset] = offsets.output;
  launch.inputBytes = call.input.size();
  launch.outputBytes = call.output.size();
  launch.tableBytes = call.table.size_bytes();
}

// Which engine runs a call, given the one that the ranks agreed on.
struct EngineChoice {
  struct Decision {
    EngineKind engine;
    const char* fallback = nullptr;  // Why it isn't the one that was asked for.
  };

  Decision forCall(const ops::Shape& shape, int ranks) const;

  EngineKind agreed;
  uint64_t handOffAbove = CcuConfig::kNoHandOff;
};

class Planner {
 public:
  using Engines =
      std::array<std::unique_ptr<engines::Engine>, static_cast<size_t>(EngineKind::kAuto)>;

  // `engines` must hold the agreed engine and, if that is a CCU engine or AUTO, AICPU_TS too.
  Planner(device::DeviceComm& devComm, const Log& log, const Config& config, EngineChoice choice,
          Engines engines);

  // For the issuing thread. The result lasts until it prepares another call.
  [[gnu::always_inline]] const Prepared& prepare(const Call& call) {
    WindowOffsets offsets;
    const ops::Shape shape = shapeOf(call, offsets);
    Prepared& prepared = recent_[shape.signature.hash() >> (64 - kRecentBits)];
    if (prepared.shape != shape || prepared.engine == nullptr) [[unlikely]] {
      prepared = prepareAfresh(shape, {});
    }
    bindBuffers(prepared.launch, prepared.selected.algorithm, call, offsets);
    return prepared;
  }

  // For any thread, with an algorithm no earlier than `first`.
  Prepared prepareUncached(const Call& call, Algorithm first);

  const EngineChoice& choice() const { return choice_; }
  const ops::Tuning& tuning() const { return tuning_; }
  // The engine of calls that have only one algorithm.
  EngineKind usualEngine() const { return choice_.forCall({}, 1).engine; }
  engines::Engine* engine(EngineKind kind) const {
    return engines_[static_cast<size_t>(kind)].get();
  }

 private:
  static constexpr int kRecentBits = 7;

  ops::Shape shapeOf(const Call& call, WindowOffsets& offsets) const {
    ops::Shape shape{.signature = call.signature,
                     .bytes = call.bytes,
                     .inPlace = call.inPlace,
                     .farApart = devComm_.flags.isFar(),
                     .tiny = call.tiny,
                     .rowBytes = call.rowBytes()};
    if (call.bytes >= windowsMatterFrom_) findInWindows(call, shape, offsets);
    return shape;
  }

  void findInWindows(const Call& call, ops::Shape& shape, WindowOffsets& offsets) const;
  Prepared prepareAfresh(const ops::Shape& shape, Algorithm first);

  const device::DeviceComm& devComm_;
  const Log& log_;
  const std::optional<Algorithm> forced_;
  const EngineChoice choice_;
  const ops::Tuning tuning_;
  const uint64_t windowsMatterFrom_;
  std::array<Prepared, 1U << kRecentBits> recent_;

  std::mutex mutex_;  // For the Plans, which never move or change once made.
  std::map<ops::PlanKey, plan::Plan> plans_;
  std::set<const char*> loggedFallbacks_;
  Engines engines_;
};

}  // namespace hcomm::runtime
