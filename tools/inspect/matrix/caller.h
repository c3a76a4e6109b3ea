// Turns a Case into every rank's launch, with the library's own argument checks, tables, selection
// and Plans.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "checker/call.h"
#include "matrix/case.h"
#include "ops/selection.h"

namespace hcomm::inspect {

// An imaginary communicator, on which every buffer is in a window and can be read by a single copy.
class Caller {
 public:
  // `stagingBytes` is what HCOMM_BUFFSIZE sets.
  Caller(int ranks, uint64_t stagingBytes);

  int ranks() const { return machine_.ranks; }
  uint64_t stageBytes() const { return machine_.stageBytes; }

  // Nothing, if the algorithm can't run the call. The Plans last as long as the Caller.
  std::optional<Call> make(const Case& given);

 private:
  const plan::Plan& planOf(const ops::Recipe& recipe, int rank, const ops::Tuning& tuning);

  ops::Machine machine_;
  std::map<std::pair<ops::Recipe, int>, plan::Plan> plans_;
};

}  // namespace hcomm::inspect
