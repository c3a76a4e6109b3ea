#include "checker/fault.h"

#include <fmt/core.h>

#include <array>

namespace hcomm::inspect {

std::string_view nameOf(FaultKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"malformed Plan", "deadlock", "open round", "out of bounds", "race", "overlapping operands",
       "wrong word", "disagreement", "not restartable", "wrong writesPeers", "wrong result",
       "wrong flag", "missing link", "untold host", "unheard rank"});
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view nameOf(const plan::Step& step) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Compute", "Load", "Store", "Copy", "Reduce", "ReducePartial", "Quantise", "WeightedSum",
       "Signal", "Wait", "Put", "CheckCount", "Post", "Await", "Loop", "EndLoop"});
  static_assert(kNames.size() == std::variant_size_v<plan::Step>);
  return kNames[step.index()];
}

std::string Site::describe() const {
  if (!step) return fmt::format("rank {}, call {}, {}", rank, call, action);
  return fmt::format("rank {}, call {}, step {} ({})", rank, call, *step, action);
}

std::string Extent::describe() const {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"input", "output", "table", "payload", "staging", "staging", "window"});
  return fmt::format("bytes [{}, {}) of rank {}'s {}{}", begin, end, owner,
                     kNames.at(static_cast<size_t>(region)),
                     host ? fmt::format(" on host {}", *host) : "");
}

std::string Fault::describe() const {
  std::string text = fmt::format("{}: {}", nameOf(kind), detail);
  if (extent) text += "\n  in " + extent->describe();
  for (const Site& site : sites) text += "\n  at " + site.describe();
  return text;
}

}  // namespace hcomm::inspect
