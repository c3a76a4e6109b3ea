// hcomm as a backend: one communicator, set to one engine.
#pragma once

#include <array>
#include <hcomm/hcomm.hpp>
#include <optional>
#include <string_view>

#include "backend.h"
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

struct Algorithm {
  std::string_view name;
};

inline constexpr std::array kAlgorithms = std::to_array<Algorithm>({{"AUTO"},
                                                                    {"INLINE"},
                                                                    {"ONE_SHOT"},
                                                                    {"TWO_SHOT"},
                                                                    {"DIRECT"},
                                                                    {"DIRECT_READ"},
                                                                    {"SINGLE_COPY"},
                                                                    {"DOUBLING"},
                                                                    {"RING"}});

// kQueued is kStream by the name that it has beside kGraph.
enum class Submission { kBlocking, kStream, kQueued, kGraph };

class HcommBackend final : public Backend {
 public:
  // Collective.
  HcommBackend(const Engine& engine, const Algorithm& algorithm, Submission submission,
               const Workload& workload, const Workspace& workspace);

  BackendId id() const override;
  void prepare(const Call& call, int times) override;
  void run(const Call& call, int times) override;
  Selection lastSelection() const override;
  std::vector<Counter> counters() const override;

 private:
  void issue(const Call& call, int times) const;

  std::string engine_;
  std::string forced_;  // An algorithm, or empty.
  Submission submission_;
  Communicator comm_;
  std::optional<Window<std::byte>> window_;
  std::optional<PreMulSum> preMulSum_;
  std::optional<Stream> stream_;
  Graph graph_;
  Handles handles_;  // Of the above.
};

}  // namespace hcomm::bench
