#include "front.h"

#include <cstring>

#include "keeper.h"
#include "posix.h"
#include "process_tree.h"
#include "signals.h"

namespace hcomm::run {
namespace {

// Were a standard stream closed, one of our pipes would take its number.
void fillClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) check(open("/dev/null", O_RDWR), "cannot open /dev/null");
  }
}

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
  fillClosedStreams();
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
