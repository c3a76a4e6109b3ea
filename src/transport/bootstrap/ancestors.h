// This process and its ancestors as /proc shows them, with the environment that each started with.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hcomm::transport {

struct Ancestor {
  // Without outer spaces, and empty if it is unset. Needs `environment`.
  std::string_view variable(std::string_view wanted) const;

  pid_t pid = 0;      // In the pid namespace of whoever mounted /proc.
  std::string name;   // The kernel's, of at most 15 characters, up to its first dot.
  std::string title;  // argv[0], or what the process has written over it.
  // Absent for a process of another user or of an outer user namespace, and for one that has
  // written over it.
  std::optional<std::string> environment;
};

// This process, then its parent, and so on as far as /proc shows them. Empty without /proc.
std::vector<Ancestor> readAncestors();

}  // namespace hcomm::transport
