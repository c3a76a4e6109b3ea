#include "process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include "posix.h"

namespace hcomm::run {
namespace {

using ChildrenByParent = std::map<pid_t, std::vector<pid_t>>;

// The file reads "pid (name) state parent ...", where the name may hold any character.
std::optional<pid_t> parentOf(const std::filesystem::path& process) {
  std::string stat;
  std::getline(std::ifstream(process / "stat"), stat, '\0');
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  if (fields >> state >> parent) return parent;
  return std::nullopt;
}

// /proc/PID/task/TID/children would be quicker, but kernels can be built without it.
ChildrenByParent scanProcesses() {
  ChildrenByParent children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const pid_t pid = std::atoi(entry->path().filename().c_str());
    if (pid <= 0) continue;
    if (const auto parent = parentOf(entry->path())) children[*parent].push_back(pid);
  }
  return children;
}

bool hasChildren() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

ProcessTree::ProcessTree() {
  check(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot become a subreaper");
  inherited_ = children();
}

std::vector<pid_t> ProcessTree::children() const {
  if (!hasChildren()) return {};  // The usual case, which needs no scan.
  std::vector<pid_t> children = scanProcesses()[getpid()];
  for (const pid_t inherited : inherited_) std::erase(children, inherited);
  return children;
}

void ProcessTree::terminateAll() const {
  std::vector<pid_t> pending = children();
  if (pending.empty()) return;
  ChildrenByParent childrenOf = scanProcesses();
  while (!pending.empty()) {
    const pid_t pid = pending.back();
    pending.pop_back();
    kill(pid, SIGTERM);
    kill(pid, SIGCONT);  // A stopped process would not see it.
    for (const pid_t child : std::exchange(childrenOf[pid], {})) pending.push_back(child);
  }
}

// Kills one generation at a time. The children of a killed process become our children, even if
// they were forked a moment ago, and the pid of a child that we have not reaped cannot be reused.
void ProcessTree::killAll() const {
  std::vector<pid_t> killed;
  do {
    killed.clear();
    for (const pid_t child : children()) {
      if (kill(child, SIGKILL) == 0) killed.push_back(child);
    }
    for (const pid_t child : killed) waitpid(child, nullptr, 0);
  } while (!killed.empty());
}

}  // namespace hcomm::run
