// Steps through one rank's Plan for the checker and the cost model. It runs the steps that involve
// no other rank: register arithmetic, loops and loads from the table. It deliberately shares no
// code with the engines, so that the checker does not inherit their bugs.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "checker/call.h"
#include "checker/fault.h"

namespace hcomm::inspect {

// Registers hold their real values, so control flow and addresses are exact. A step that no engine
// could run throws a Fault.
class PlanCursor {
 public:
  PlanCursor(const RankCall& own, const SystemModel& system, int rank, uint32_t call);

  // The next step that touches memory or a peer, or null at the Plan's end.
  const plan::Step* next();

  const plan::Plan& plan() const { return *own_.launch.plan; }
  Site site() const;  // The site of the latest step.
  uint64_t stepsTaken() const { return stepsTaken_; }

  uint64_t valueOf(plan::Value value) const {
    if (value.reg >= registers_.size() || !registers_[value.reg]) refuseUndefined(value.reg);
    return *registers_[value.reg] + value.constant;
  }
  void define(plan::Register reg, uint64_t value);
  int checkedRank(uint64_t rank) const;

  // Finds which rank owns the bytes at `address`, and where they lie in that rank's region.
  Extent locate(const plan::Address& address, uint64_t bytes) const;
  std::span<const std::byte> inTable(plan::Value offset, uint64_t bytes) const;

  struct Term {
    plan::Address row;
    uint64_t weight;
  };
  std::vector<Term> termsOf(const plan::WeightedSum& step) const;

  [[noreturn]] void fail(FaultKind kind, std::string detail, std::optional<Extent> at = {}) const;

 private:
  bool runsAlone(const plan::Step& step);
  void load(const plan::Load& step);
  void enterLoop(const plan::Loop& step);
  void endLoop();
  void skipLoop();
  [[noreturn]] void refuseUndefined(plan::Register reg) const;

  const RankCall& own_;
  const SystemModel& system_;
  int rank_;
  uint32_t call_;
  uint32_t latest_ = 0, next_ = 0;
  uint64_t stepsTaken_ = 0;
  std::array<std::optional<uint64_t>, plan::kMaxRegisters> registers_;
  std::vector<uint32_t> openLoops_;
};

}  // namespace hcomm::inspect
