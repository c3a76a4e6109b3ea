#include "transport/bootstrap/ancestors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "core/config.h"

namespace hcomm::transport {
namespace {

std::optional<std::string> readProcFile(std::string_view process, std::string_view name) {
  std::ifstream file(fmt::format("/proc/{}/{}", process, name));
  std::string text;
  for (std::array<char, 4096> chunk; file;) {
    file.read(chunk.data(), chunk.size());
    text.append(chunk.data(), file.gcount());
  }
  return file.eof() ? std::optional(text) : std::nullopt;
}

// Removes the first of some strings that each end with a null character, and returns it.
std::string_view takeEntry(std::string_view& entries) {
  const std::string_view entry = entries.substr(0, entries.find('\0'));
  entries.remove_prefix(std::min(entries.size(), entry.size() + 1));
  return entry;
}

// setproctitle() and its like move the environment, and fill its place with a title and padding.
bool isIntactEnvironment(std::string_view entries) {
  while (!entries.empty()) {
    if (takeEntry(entries).find('=') == std::string_view::npos) return false;
  }
  return true;
}

}  // namespace

std::string_view Ancestor::variable(std::string_view wanted) const {
  for (std::string_view entries = *environment; !entries.empty();) {
    const std::string_view entry = takeEntry(entries);
    const size_t equals = entry.find('=');
    if (entry.substr(0, equals) == wanted) {
      return Setting{wanted, entry.substr(equals + 1)}.trimmed();
    }
  }
  return {};
}

std::vector<Ancestor> readAncestors() {
  constexpr size_t kMostAncestors = 256;  // A pid that is reused meanwhile could make a cycle.
  std::vector<Ancestor> ancestors;
  for (std::string process = "self"; process != "0" && ancestors.size() < kMostAncestors;) {
    // It reads "pid (name) state parent ...", where the name may hold any character.
    const std::string stat = readProcFile(process, "stat").value_or("");
    const size_t nameEnd = stat.rfind(')');
    if (nameEnd == std::string::npos) break;
    const std::string name = stat.substr(0, nameEnd).substr(stat.find('(') + 1);
    const std::string arguments = readProcFile(process, "cmdline").value_or("");

    Ancestor& ancestor = ancestors.emplace_back();
    std::istringstream(stat) >> ancestor.pid;
    ancestor.name = name.substr(0, name.find('.'));
    ancestor.title = arguments.substr(0, arguments.find('\0'));
    const auto environment = readProcFile(process, "environ");
    if (environment && isIntactEnvironment(*environment)) ancestor.environment = environment;

    char state = 0;
    if (!(std::istringstream(stat.substr(nameEnd + 1)) >> state >> process)) break;
  }
  return ancestors;
}

}  // namespace hcomm::transport
