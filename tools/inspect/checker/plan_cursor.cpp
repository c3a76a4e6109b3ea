#include "checker/plan_cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace hcomm::inspect {

using plan::Region;

PlanCursor::PlanCursor(const RankCall& own, const SystemModel& system, int rank, uint32_t call)
    : own_(own), system_(system), rank_(rank), call_(call) {
  std::ranges::copy(own.launch.arguments, registers_.begin());
}

const plan::Step* PlanCursor::next() {
  const std::vector<plan::Step>& steps = plan().steps;
  while (next_ < steps.size()) {
    latest_ = next_++;
    ++stepsTaken_;
    if (!runsAlone(steps[latest_])) return &steps[latest_];
  }
  if (!openLoops_.empty()) fail(FaultKind::kMalformed, "a Loop has no EndLoop");
  return nullptr;
}

Site PlanCursor::site() const {
  if (stepsTaken_ == 0) return {rank_, call_, {}, "an empty Plan"};
  return {rank_, call_, latest_, nameOf(plan().steps[latest_])};
}

void PlanCursor::define(plan::Register reg, uint64_t value) {
  if (reg < plan::kArguments || reg >= registers_.size()) {
    fail(FaultKind::kMalformed, fmt::format("register {} is not the Plan's to write", reg));
  }
  registers_[reg] = value;
}

int PlanCursor::checkedRank(uint64_t rank) const {
  if (rank < static_cast<uint64_t>(system_.ranks())) return static_cast<int>(rank);
  fail(FaultKind::kOutOfBounds, fmt::format("there is no rank {}", static_cast<int64_t>(rank)));
}

Extent PlanCursor::locate(const plan::Address& address, uint64_t bytes) const {
  Region region = address.region;
  if (region == Region::kTable) fail(FaultKind::kMalformed, "the table can't be used there");
  uint64_t offset = valueOf(address.offset);
  if (region == Region::kInput || region == Region::kOutput) {
    return {region, rank_, offset, offset + bytes};
  }
  if (plan().paired != (region == Region::kWindow)) {
    fail(FaultKind::kMalformed, "paired Plans share only the window, and no other Plan has one");
  }

  uint64_t owner = address.rank;
  if (region == Region::kStages || region == Region::kWindow) {
    if (plan().stages != plan::Stages::kInHalf)
      fail(FaultKind::kMalformed, "swapped staging is not contiguous");
    const uint64_t stride = region == Region::kWindow ? system_.windowStride : system_.stageBytes;
    owner = offset / stride;
    offset %= stride;
  }

  if (region == Region::kStages) region = Region::kStage;
  if (region == Region::kPeerInput || isPrivate(region)) region = Region::kInput;
  if (region == Region::kPeerOutput) region = Region::kOutput;
  Extent extent{region, checkedRank(owner), offset, offset + bytes};
  const Hosts& hosts = system_.hosts;
  if (region != Region::kInput && region != Region::kOutput) {
    if (hosts.several()) extent.host = hosts.of(rank_);
  } else if (!hosts.together(rank_, extent.owner)) {
    fail(FaultKind::kOutOfBounds, "the buffer is on another host", extent);
  }
  return extent;
}

std::span<const std::byte> PlanCursor::inTable(plan::Value offset, uint64_t bytes) const {
  const uint64_t begin = valueOf(offset);
  const uint64_t length = std::min(own_.launch.tableBytes, own_.table.size() * kWord);
  if (begin > length || bytes > length - begin) {
    fail(FaultKind::kOutOfBounds, fmt::format("the region has {} bytes", length),
         Extent{Region::kTable, rank_, begin, begin + bytes});
  }
  return std::as_bytes(std::span(own_.table)).subspan(begin, bytes);
}

std::vector<PlanCursor::Term> PlanCursor::termsOf(const plan::WeightedSum& step) const {
  if (step.terms.region != Region::kTable)
    fail(FaultKind::kMalformed, "terms must be in the table");
  std::vector<Term> terms;
  for (uint64_t index = 0; index < valueOf(step.count); ++index) {
    plan::Term term;
    const uint64_t offset = valueOf(step.terms.offset) + index * sizeof term;
    std::memcpy(&term, inTable(offset, sizeof term).data(), sizeof term);
    terms.push_back(
        {{term.staged != 0 ? Region::kStages : Region::kInput, 0, term.offset}, term.weight});
  }
  return terms;
}

void PlanCursor::fail(FaultKind kind, std::string detail, std::optional<Extent> at) const {
  failAt(site(), kind, std::move(detail), at);
}

inline bool PlanCursor::runsAlone(const plan::Step& step) {
  if (const auto* compute = std::get_if<plan::Compute>(&step)) {
    define(compute->result, evaluate(compute->op, valueOf(compute->a), valueOf(compute->b)));
  } else if (const auto* word = std::get_if<plan::Load>(&step)) {
    if (word->from.region != Region::kTable) return false;
    load(*word);
  } else if (const auto* loop = std::get_if<plan::Loop>(&step)) {
    enterLoop(*loop);
  } else if (std::holds_alternative<plan::EndLoop>(step)) {
    endLoop();
  } else {
    return false;
  }
  return true;
}

void PlanCursor::load(const plan::Load& step) {
  const uint64_t offset = valueOf(step.from.offset);
  uint64_t word = 0;
  std::memcpy(&word, inTable(offset, kWord).data(), kWord);
  if (offset % kWord != 0) {
    fail(FaultKind::kWrongWord, "the Load straddles two words",
         Extent{Region::kTable, rank_, offset, offset + kWord});
  }
  define(step.result, word);
}

void PlanCursor::enterLoop(const plan::Loop& step) {
  if (step.step == 0) fail(FaultKind::kMalformed, "a Loop's step is 0");
  const uint64_t from = valueOf(step.from);
  define(step.index, from);
  if (from >= valueOf(step.to)) return skipLoop();
  openLoops_.push_back(latest_);
}

void PlanCursor::endLoop() {
  if (openLoops_.empty()) fail(FaultKind::kMalformed, "an EndLoop has no Loop");
  const auto& loop = std::get<plan::Loop>(plan().steps[openLoops_.back()]);
  const uint64_t index = valueOf(plan::Value::in(loop.index)) + loop.step;
  define(loop.index, index);
  if (index >= valueOf(loop.to)) return openLoops_.pop_back();
  next_ = openLoops_.back() + 1;
}

void PlanCursor::skipLoop() {
  const std::vector<plan::Step>& steps = plan().steps;
  for (int depth = 1; depth > 0; ++next_) {
    if (next_ == steps.size()) fail(FaultKind::kMalformed, "a Loop has no EndLoop");
    if (std::holds_alternative<plan::Loop>(steps[next_])) ++depth;
    if (std::holds_alternative<plan::EndLoop>(steps[next_])) --depth;
  }
}

void PlanCursor::refuseUndefined(plan::Register reg) const {
  fail(FaultKind::kMalformed, fmt::format("register {} has no value", reg));
}

}  // namespace hcomm::inspect
