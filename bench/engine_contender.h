// hcomm as a contender: one communicator, set to one engine.
#pragma once

#include <array>
#include <string_view>

#include "contender.h"
#include "handles.h"
#include "workspace.h"

namespace hcomm::bench {

struct Engine {
  std::string_view name;
  std::string_view alias = {};
};

inline constexpr std::array kEngines = std::to_array<Engine>({
    {"HOST"},
    {"AICPU_TS", "AI_CPU"},
    {"AICPU_CacheDisable"},
    {"CCU_SCHED"},
    {"CCU_MS"},
    {"AUTO"},
});

class EngineContender final : public Contender {
 public:
  // Collective, and so is registerWindow().
  EngineContender(const Engine& engine, bool onStream);

  void registerWindow(const Workspace& workspace);

  std::string name() const override { return engine_; }
  void run(const Call& call) override;
  Route lastRoute() const override;
  std::vector<Counter> counters() const override;

 private:
  std::string engine_;
  Communicator comm_;
  Stream stream_;  // Null for blocking calls.
};

}  // namespace hcomm::bench
