// A real communicator for hcomm-inspect to look into, with its other ranks in child processes.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "api/communicator.h"

namespace hcomm::inspect {

// The ordinary collectives, which come first in kTraffic.
inline constexpr size_t kOrdinaryCollectives = static_cast<size_t>(Collective::kWindowRegister);

// As typed. What is left out comes from the environment, as it would for a program.
struct CommOptions {
  void addTo(CLI::App& command);
  int checkedRanks() const;

  std::string ranks = "2", engine, algorithm;
};

// Runs `body` on every rank. This process is rank `shown`, and only its errors are reported.
void runOnLocalRanks(const CommOptions& options, int shown,
                     const std::function<void(api::Communicator&)>& body);

// Throws this thread's last error unless the call succeeded.
void require(hcommResult_t result);

}  // namespace hcomm::inspect
