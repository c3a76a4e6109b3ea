// Follows one rank's Plan through one call. It shares no code with the engines.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "checker/memory.h"

namespace hcomm::inspect {

// Registers and stored words have their real values, so control flow and addresses are exact. Data
// has only its provenance.
class Interpreter {
 public:
  // `heard` is where the rank's previous call left its clock.
  Interpreter(const Call& call, Memory& memory, int rank, uint32_t number, Round heard);

  // Runs until the next Wait or the Plan's end. Throws a Fault.
  void advance();

  bool waiting() const { return waiting_; }
  // Ends the Wait, once every peer has signalled as often as this rank.
  void release();

  // The latest step, and the rank's clock.
  const Actor& actor() const { return actor_; }

 private:
  void run(const plan::Compute& step);
  void run(const plan::Load& step);
  void run(const plan::Store& step);
  void run(const plan::Copy& step);
  void run(const plan::Reduce& step);
  void run(const plan::Signal& step);
  void run(const plan::Wait& step);
  void run(const plan::Expect& step);
  void run(const plan::Loop& step);
  void run(const plan::EndLoop& step);
  void skipLoop();

  void requireFoldable(const plan::Reduce& step, uint64_t bytes);
  std::vector<Run> fold(const std::vector<Extent>& sources);

  uint64_t valueOf(plan::Value value) const;
  void define(plan::Register reg, uint64_t value);

  Extent resolve(const plan::Address& address, uint64_t bytes);
  Extent read(const plan::Address& address, uint64_t bytes);
  void write(const Extent& to, const std::vector<Run>& runs);
  uint64_t loadWord(const Extent& from);
  void requireWord(int owner, uint64_t offset, uint64_t expected, std::string_view meaning);

  [[noreturn]] void fail(FaultKind kind, std::string detail, std::optional<Extent> at = {}) const;

  const Call& call_;
  const RankCall& own_;
  const plan::Plan& plan_;
  Memory& memory_;
  Actor actor_;
  uint32_t next_ = 0;
  bool waiting_ = false;
  std::array<std::optional<uint64_t>, plan::kMaxRegisters> registers_;
  std::vector<uint32_t> openLoops_;
};

}  // namespace hcomm::inspect
