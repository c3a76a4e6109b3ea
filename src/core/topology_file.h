// Reads a topology from the JSON that people type.
#pragma once

#include <string>
#include <string_view>

#include "core/topology.h"

namespace hcomm {

// A mistake is InvalidArgument, with the file, the place and the cause.
Topology readTopology(const std::string& path);

// The same for a file's content. `name` is only for messages.
Topology parseTopology(std::string_view text, std::string_view name);

}  // namespace hcomm
