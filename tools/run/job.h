// What the user asked to run, and how the launcher reports its end.
#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <string>
#include <vector>

#include "placement.h"

namespace hcomm::run {

struct Job {
  std::vector<std::string> command;
  int nranks = 0;
  std::string id;
  std::vector<Cpus> cpusOfRank;  // Empty when the ranks are not bound.
  bool tagOutput = false;
};

// The statuses that env, nice and timeout use for the same events.
constexpr int kLauncherFailed = 125;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// The status that a shell would give for a result of waitpid().
inline int exitStatusOf(int waitStatus) {
  return WIFSIGNALED(waitStatus) ? 128 + WTERMSIG(waitStatus) : WEXITSTATUS(waitStatus);
}

struct Failure {
  int status;
  std::string reason;
};

inline int report(const Failure& failure) {
  std::fprintf(stderr, "hcomm-run: %s\n", failure.reason.c_str());
  return failure.status;
}

}  // namespace hcomm::run
