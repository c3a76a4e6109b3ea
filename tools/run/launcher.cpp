#include "launcher.h"

#include <cstring>

#include "posix.h"
#include "process_tree.h"
#include "signals.h"
#include "supervisor.h"

namespace hcomm::run {
namespace {

int forwardSignalsUntilExit(pid_t supervisor, const SignalQueue& signals) {
  int waitStatus = 0;
  while (check(waitpid(supervisor, &waitStatus, WNOHANG), "cannot wait for the job") == 0) {
    const siginfo_t signal = signals.take();
    if (signal.si_signo != SIGCHLD) relay(signal, supervisor);
  }
  return waitStatus;
}

}  // namespace

int launch(const Job& job) {
  const SignalQueue signals;
  const ProcessTree tree;  // Inherits the ranks if the supervisor is killed.
  const pid_t launcher = getpid();
  const pid_t supervisor = check(fork(), "cannot create a process");
  if (supervisor == 0) _exit(supervise(job, launcher, signals));

  const int waitStatus = forwardSignalsUntilExit(supervisor, signals);
  if (!WIFSIGNALED(waitStatus)) return exitStatusOf(waitStatus);
  tree.killAll();
  return report(
      {exitStatusOf(waitStatus),
       std::string("the process that watches the ranks died: ") + strsignal(WTERMSIG(waitStatus))});
}

}  // namespace hcomm::run
