// Reads a topology from a hand-written JSON file.
#pragma once

#include <string>
#include <string_view>

#include "topology/topology.h"

namespace hcomm {

// A mistake is InvalidArgument, with the file, the line, the column and the cause.
Topology readTopology(const std::string& path);

// The same for a file's content. `name` is only for messages.
Topology parseTopology(std::string_view text, std::string_view name);

}  // namespace hcomm
