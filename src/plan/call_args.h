// Compares the arguments that all ranks of a call must agree on, and reports a mismatch.
#pragma once

#include <concepts>
#include <string_view>

#include "core/error.h"

namespace hcomm {

[[noreturn]] inline void failMismatch(int rank, std::string_view call, int other,
                                      std::string_view otherCall, std::string_view advice = "") {
  fail(hcommInvalidUsage, "the ranks disagree: rank {} called {}, but rank {} called {}{}", rank,
       call, other, otherCall, advice);
}

// `argsOf(rank)` gives a rank's arguments, and `describe` makes them into the text of its call.
// Every rank that calls this with the same arguments gets the same error.
void requireSameArgs(int ranks, std::invocable<int> auto argsOf, auto describe) {
  const auto first = argsOf(0);
  for (int rank = 1; rank < ranks; ++rank) {
    const auto other = argsOf(rank);
    if (other != first) failMismatch(0, describe(first), rank, describe(other));
  }
}

}  // namespace hcomm
