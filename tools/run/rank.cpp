#include "rank.h"

#include <sched.h>
#include <sys/prctl.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include "posix.h"

namespace hcomm::run {
namespace {

// A stream that is not open here is inherited from the launcher.
struct Streams {
  FileDescriptor input;
  FileDescriptor output;
  FileDescriptor errors;
};

Streams openStreams(const Job& job, int rank, OutputTagger& tagger) {
  Streams streams;
  if (rank != 0) {
    streams.input =
        FileDescriptor(check(open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"));
  }
  if (job.tagOutput) {
    streams.output = tagger.connect(rank, STDOUT_FILENO);
    streams.errors = tagger.connect(rank, STDERR_FILENO);
  }
  return streams;
}

void redirect(int stream, const FileDescriptor& replacement) {
  if (replacement.isOpen()) check(dup2(replacement.get(), stream), "cannot redirect a stream");
}

void exportVariable(const char* name, const std::string& value) {
  check(setenv(name, value.c_str(), 1), "cannot set its environment");
}

void bindThisProcess(const Cpus& cpus) {
  // One cpu_set_t stops at CPU_SETSIZE, which large machines exceed.
  std::vector<cpu_set_t> mask(*std::max_element(cpus.begin(), cpus.end()) / CPU_SETSIZE + 1);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  check(sched_setaffinity(0, bytes, mask.data()), "cannot bind it (--no-bind turns binding off)");
}

// Runs in the child, and returns only on failure. It may allocate, because the supervisor has not
// started a second thread yet.
Failure execRank(const Job& job, int rank, const Streams& streams) try {
  redirect(STDIN_FILENO, streams.input);
  redirect(STDOUT_FILENO, streams.output);
  redirect(STDERR_FILENO, streams.errors);
  exportVariable("HCOMM_RANK", std::to_string(rank));
  exportVariable("HCOMM_NRANKS", std::to_string(job.nranks));
  exportVariable("HCOMM_JOB_ID", job.id);
  // A rank in a user namespace sees another number, and socket names are made from this one.
  exportVariable("HCOMM_RUN_UID", std::to_string(geteuid()));
  if (!job.cpusOfRank.empty()) bindThisProcess(job.cpusOfRank[rank]);

  std::vector<char*> arguments;
  arguments.reserve(job.command.size() + 1);
  for (const std::string& word : job.command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  return {error == ENOENT ? kNotFound : kCannotExecute,
          "cannot execute '" + job.command[0] + "': " + std::strerror(error)};
} catch (const std::exception& error) {
  return {kLauncherFailed, "cannot start rank " + std::to_string(rank) + ": " + error.what()};
}

}  // namespace

std::variant<pid_t, Failure> startRank(const Job& job, int rank, const SignalQueue& signals,
                                       OutputTagger& tagger) {
  const Streams streams = openStreams(job, rank, tagger);
  // A successful exec closes this pipe without writing to it. That distinguishes a failed exec from
  // a program that exits with 127.
  Pipe errorPipe = Pipe::open();
  const pid_t supervisor = getpid();

  const pid_t pid = check(fork(), "cannot create a process for a rank");
  if (pid == 0) {
    // This is the last resort, for when the launcher and the supervisor are killed together.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) _exit(kLauncherFailed);
    signals.restoreMask();
    const Failure failure = execRank(job, rank, streams);
    dprintf(errorPipe.writer.get(), "%.*s", PIPE_BUF, failure.reason.c_str());
    _exit(failure.status);
  }

  errorPipe.writer = {};
  std::string reason(PIPE_BUF, '\0');
  reason.resize(check(read(errorPipe.reader.get(), reason.data(), reason.size()),
                      "cannot learn whether a rank has started"));
  if (reason.empty()) return pid;
  int waitStatus = 0;
  waitpid(pid, &waitStatus, 0);
  return Failure{exitStatusOf(waitStatus), reason};
}

}  // namespace hcomm::run
