#include "supervisor.h"

#include <sys/prctl.h>

#include <cstring>
#include <future>
#include <map>
#include <optional>

#include "output_tagger.h"
#include "process_tree.h"
#include "rank.h"

namespace hcomm::run {
namespace {

constexpr std::chrono::seconds kGrace{2};

Failure describeDeath(int rank, int waitStatus) {
  std::string how = " exited with status " + std::to_string(WEXITSTATUS(waitStatus));
  if (WIFSIGNALED(waitStatus)) {
    const int signal = WTERMSIG(waitStatus);
    how = " was killed by signal " + std::to_string(signal) + " (" + strsignal(signal) + ")";
  }
  return {exitStatusOf(waitStatus), "rank " + std::to_string(rank) + how};
}

class Supervisor {
 public:
  Supervisor(pid_t launcher, const SignalQueue& signals) : launcher_(launcher), signals_(signals) {
    prctl(PR_SET_NAME, "hcomm-keeper");  // `killall -9 hcomm-run` must leave us to clean up.
    prctl(PR_SET_PDEATHSIG, SIGCHLD);    // Wakes watchRanks() when the launcher dies.
  }

  int run(const Job& job) {
    startRanks(job);
    // The ranks stay in the caller's process group, where they can read the terminal and obey
    // Ctrl-Z. We leave it, to survive a SIGKILL sent to the whole group.
    setpgid(0, 0);
    // Output is copied on a thread of its own, so a reader that stalls delays nothing else.
    if (job.tagOutput) copying_ = std::async(std::launch::async, [this] { return tagger_.run(); });
    watchRanks();
    endDescendants();
    finishOutput();
    return failure_ ? report(*failure_) : 0;
  }

 private:
  bool launcherIsAlive() const { return getppid() == launcher_; }

  void startRanks(const Job& job) {
    for (int rank = 0; rank < job.nranks && !failure_; ++rank) {
      const auto started = startRank(job, rank, signals_, tagger_);
      if (const pid_t* pid = std::get_if<pid_t>(&started)) {
        running_[*pid] = rank;
      } else {
        failure_ = std::get<Failure>(started);
      }
    }
  }

  void watchRanks() {
    while (!running_.empty() && !failure_ && launcherIsAlive()) handle(signals_.take());
  }

  void handle(const siginfo_t& signal) {
    if (signal.si_signo != SIGCHLD) return forward(signal);
    // One rank's death soon makes its peers fail. Their SIGCHLDs merge into the first, which names
    // the rank that failed first, whereas waitpid(-1) would return the lowest rank.
    if (running_.contains(signal.si_pid)) reap(signal.si_pid);
    reapAll();
  }

  void forward(const siginfo_t& signal) const {
    for (const auto& [pid, rank] : running_) {
      if (!wasSentToGroup(signal) || getpgid(pid) != getpgid(launcher_)) kill(pid, signal.si_signo);
    }
  }

  pid_t reap(pid_t which) {
    int waitStatus = 0;
    const pid_t pid = waitpid(which, &waitStatus, WNOHANG);
    const auto rank = running_.extract(pid);
    if (rank && waitStatus != 0 && !failure_) failure_ = describeDeath(rank.mapped(), waitStatus);
    return pid;
  }

  // Returns whether any child is still alive.
  bool reapAll() {
    pid_t pid = 0;
    do pid = reap(-1);
    while (pid > 0);
    return pid == 0;
  }

  void endDescendants() {
    tree_.terminateAll();
    const auto deadline = SignalQueue::Clock::now() + kGrace;
    while (reapAll()) {
      const auto signal = signals_.takeBefore(deadline);
      if (!signal) break;
      handle(*signal);
    }
    tree_.killAll();
  }

  // This may block for as long as the reader of the output stalls. Nothing is left to clean up, so
  // the supervisor now dies with the launcher. If the reader keeps it waiting, it also unblocks the
  // signals that it used to forward, so that they end it.
  void finishOutput() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!launcherIsAlive()) _exit(kLauncherFailed);
    if (!copying_.valid()) return;
    if (copying_.wait_for(kGrace) == std::future_status::timeout) signals_.restoreMask();
    if (const std::error_code error = copying_.get()) {
      failure_ = {kLauncherFailed, "cannot write the ranks' output: " + error.message()};
    }
  }

  const pid_t launcher_;
  const SignalQueue& signals_;
  OutputTagger tagger_;
  std::future<std::error_code> copying_;
  ProcessTree tree_;  // Destroyed before copying_, which waits until the writers have gone.
  std::map<pid_t, int> running_;
  std::optional<Failure> failure_;
};

}  // namespace

int supervise(const Job& job, pid_t launcher, const SignalQueue& signals) try {
  return Supervisor(launcher, signals).run(job);
} catch (const std::exception& error) {
  return report({kLauncherFailed, error.what()});
}

}  // namespace hcomm::run
