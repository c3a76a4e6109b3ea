// The subcommands of hcomm-inspect. Each has its own file, and one line in main.cpp.
#pragma once

#include <CLI/CLI.hpp>

namespace hcomm::inspect {

inline constexpr int kFoundFault = 1;
inline constexpr int kBadUsage = 2;

// Each adds itself to `app`, and runs when it is parsed. It throws CLI::RuntimeError to choose the
// exit status, or any other exception to have its message printed.
void addConfig(CLI::App& app);
void addModel(CLI::App& app);
void addShow(CLI::App& app);
void addVerify(CLI::App& app);

}  // namespace hcomm::inspect
