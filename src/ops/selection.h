// Chooses a call's algorithm from a table, and has it write the Plan.
#pragma once

#include <cstdint>
#include <optional>

#include "ops/algorithm_builder.h"
#include "ops/tuning.h"
#include "plan/plan.h"

namespace hcomm::ops {

// Everything about one rank's call that bears on the choice.
struct Shape {
  Signature signature;  // Without an algorithm.
  uint64_t bytes = 0;   // Of one block; in an irregular call, of this rank's longest.
  bool inPlace = false;
  bool inputInWindow = false;
  bool outputInWindow = false;
  bool farApart = false;  // The ranks' cores share no cache: see CollectiveFlags::isFar().
  bool tiny = false;      // It is irregular, but what it sends and receives fits in a header.
  uint64_t rowBytes = 0;  // If it is cut into blocks, each must be whole rows of this length.

  bool operator==(const Shape&) const = default;
};

struct Choice {
  PlanKey planKey;
  uint64_t bytes, stride, total;  // The Plan's arguments of those names.
  bool dependsOnDistance = false;
};

// The first algorithm, from `first` on, that can run the call and suits its size. `forced`, or else
// the measured table's choice, is taken instead whenever it can run the call.
Choice choose(const Shape& shape, const Tuning& tuning, std::optional<Algorithm> forced,
              Algorithm first = {});

// A message that is too long to be always eager, as its sender sees it.
struct MessageShape {
  uint64_t bytes = 0;
  bool inWindow = false;
  bool farApart = false;
  bool senderAlsoReceives = false;
  bool fitsCell = false;  // If it is staged, it can be eager.
};

// How the receiver gets it. ONE_SHOT stands for the mailbox.
Algorithm chooseForMessage(const MessageShape& message, const Tuning& tuning,
                           std::optional<Algorithm> forced);

plan::Plan makePlan(const PlanKey& planKey, int rank, const Tuning& tuning);

}  // namespace hcomm::ops
