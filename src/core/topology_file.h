// Reads a topology from the JSON that people type.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/topology.h"

namespace hcomm {

// A mistake is InvalidArgument, with the file, the place and the cause. With `ranks`, so is a file
// for any other number of ranks.
Topology readTopology(const std::string& path, std::optional<int> ranks = std::nullopt);

// The same for a file's content. `name` is only for messages.
Topology parseTopology(std::string_view text, std::string_view name,
                       std::optional<int> ranks = std::nullopt);

}  // namespace hcomm
