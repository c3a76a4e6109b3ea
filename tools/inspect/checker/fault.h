// What the checker reports: the kind of fault, the steps that commit it and the bytes concerned.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"

namespace hcomm::inspect {

enum class FaultKind : uint8_t {
  kMalformed,
  kDeadlock,
  kOpenRound,
  kOutOfBounds,
  kRace,
  kOverlap,
  kWrongWord,
  kDisagreement,
  kNotRestartable,
  kPeerWrite,
  kWrongResult,
  kWrongFlag,
  kMissingLink,
  kUntold,
  kUnheard,
};

std::string_view nameOf(FaultKind kind);
std::string_view nameOf(const plan::Step& step);

// One step of one rank's Plan, or something that the rank does outside the Plan.
struct Site {
  int rank = 0;
  uint32_t call = 0;  // From 1.
  std::optional<uint32_t> step;
  std::string_view action;

  std::string describe() const;
};

// Bytes of `owner`'s input, output, table, payload, staging or part of the window, counted from
// that region's start.
struct Extent {
  plan::Region region;
  int owner;
  uint64_t begin, end;
  std::optional<int> host;  // Which host's copy of shared memory, if there are several hosts.

  uint64_t bytes() const { return end - begin; }
  std::string describe() const;
  bool operator==(const Extent&) const = default;
};

// Thrown inside the checker, and returned by it.
struct Fault {
  FaultKind kind;
  std::vector<Site> sites;
  std::optional<Extent> extent;
  std::string detail;

  std::string describe() const;
};

// Throws a Fault that has one Site.
[[noreturn]] inline void failAt(const Site& site, FaultKind kind, std::string detail,
                                std::optional<Extent> extent = {}) {
  throw Fault{kind, {site}, extent, std::move(detail)};
}

}  // namespace hcomm::inspect
