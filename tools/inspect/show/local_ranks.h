// Creates a real communicator for hcomm-inspect to examine, with its other ranks in child
// processes.
#pragma once

#include <functional>

#include "options.h"
#include "runtime/communicator.h"

namespace hcomm::inspect {

// The ordinary collectives, which come first in kCollectiveTraits.
inline constexpr size_t kOrdinaryCollectives = static_cast<size_t>(Collective::kWindowRegister);

// Declares --ranks, --engine and --algorithm. An engine or algorithm that is not given comes from
// the environment, as it would for a program.
void declareCommOptions(Options& options);
inline int ranksOf(Options& options) { return parseRanks(options.get("--ranks", "2")); }

// Runs `body` on every rank. This process is rank `shown`, and only its errors are reported.
void runOnLocalRanks(Options& options, int shown,
                     const std::function<void(runtime::Communicator&)>& body);

// Throws this thread's last error unless the call succeeded.
void require(hcommResult_t result);

}  // namespace hcomm::inspect
