#include "front.h"

#include <cstring>

#include "keeper.h"
#include "posix.h"
#include "process_tree.h"
#include "signals.h"

namespace hcomm::run {
namespace {

int forwardSignalsUntilExit(pid_t keeper, const SignalQueue& signals) {
  int waitStatus = 0;
  while (check(waitpid(keeper, &waitStatus, WNOHANG), "cannot wait for the job") == 0) {
    const siginfo_t signal = signals.take();
    if (signal.si_signo != SIGCHLD) relay(signal, keeper);
  }
  return waitStatus;
}

}  // namespace

int launch(const Job& job) {
  const SignalQueue signals;
  const ProcessTree tree;  // Inherits the ranks if the keeper is killed.
  const pid_t front = getpid();
  const pid_t keeper = check(fork(), "cannot create a process");
  if (keeper == 0) _exit(keep(job, front, signals));

  const int waitStatus = forwardSignalsUntilExit(keeper, signals);
  if (!WIFSIGNALED(waitStatus)) return exitStatusOf(waitStatus);
  tree.killAll();
  return report(
      {exitStatusOf(waitStatus),
       std::string("the process that watches the ranks died: ") + strsignal(WTERMSIG(waitStatus))});
}

}  // namespace hcomm::run
