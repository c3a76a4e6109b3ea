// hcomm-run, with shell commands as its ranks.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <set>
#include <thread>

#include "process.h"
#include "run/placement.h"
#include "run/posix.h"

namespace hcomm::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::SizeIs;
using testing::UnorderedElementsAre;

Words job(int nranks, const std::string& script, const Words& flags = {}) {
  Words command{HCOMM_RUN, "-n", std::to_string(nranks)};
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(), {"sh", "-c", script});
  return command;
}

// Runs `command` as the "$@" of a shell script.
Words within(const std::string& script, Words command) {
  command.insert(command.begin(), {"bash", "-c", script, "bash"});
  return command;
}

Outcome outcomeOf(const Words& command) { return Process(command).finish(); }

Words readLines(Process& process, size_t count) {
  Words lines(count);
  std::ranges::generate(lines, [&] { return process.readLine(); });
  return lines;
}

MATCHER(SoonDisappears, "") {  // NOLINT(readability-identifier-naming): as gmock names them.
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (kill(std::stoi(arg), 0) == 0) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

// Prints three pids: the rank's, its child's, and that of a daemon in a session of its own.
constexpr const char* kProcessTree =
    "echo $$; sleep 60 >&- & echo $!; (setsid sh -c 'echo $$; exec sleep 60 >&-' &); wait";

TEST(Launch, TellsEachRankWhoItIs) {
  const Outcome outcome = outcomeOf(job(3, "echo $HCOMM_RANK/$HCOMM_NRANKS"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.errors, "");
  EXPECT_THAT(linesOf(outcome.output), UnorderedElementsAre("0/3", "1/3", "2/3"));
}

TEST(Launch, GivesEachJobItsOwnId) {
  const Words ids = linesOf(outcomeOf(job(2, "echo $HCOMM_JOB_ID")).output);
  ASSERT_THAT(ids, ElementsAre(MatchesRegex("[0-9a-f]{32}"), ids.at(0)));
  EXPECT_NE(outcomeOf(job(1, "printf $HCOMM_JOB_ID")).output, ids[0]);
}

TEST(Launch, PassesArgumentsUntouched) {
  const Words arguments{"-n", "5", "--help", "--", "", "[a,b]", "a b", "$(id)", "++", "'\""};
  for (Words command : {Words{HCOMM_RUN, "-n", "1"}, Words{HCOMM_RUN, "-n", "1", "--"}}) {
    command.insert(command.end(), {"printf", "%s\\n"});
    command.insert(command.end(), arguments.begin(), arguments.end());
    EXPECT_EQ(linesOf(outcomeOf(command).output), arguments);
  }
}

TEST(Launch, GivesStandardInputToRankZeroOnly) {
  const Words readers = job(3, "[ $HCOMM_RANK = 0 ] && sleep 0.1; echo $HCOMM_RANK:$(cat)");
  EXPECT_THAT(linesOf(outcomeOf(within("echo hello | \"$@\"", readers)).output),
              UnorderedElementsAre("0:hello", "1:", "2:"));
}

TEST(Launch, RunsTheMostRanksWithinTheUsualDescriptorLimit) {
  const Outcome outcome =
      outcomeOf(within("ulimit -n 1024; exec \"$@\"", job(384, "echo", {"--tag-output"})));
  const Words lines = linesOf(outcome.output);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(std::set(lines.begin(), lines.end()), SizeIs(384));
}

TEST(Launch, ToleratesClosedStreamsAndAnIgnoredSigchld) {
  const Words command = job(2, "echo lost; cat; exit 3", {"--tag-output"});
  EXPECT_EQ(outcomeOf(within("trap '' CHLD; exec \"$@\" <&- >&-", command)).status, 3);
}

TEST(Launch, NamesWhatIsWrongWithTheCommandLine) {
  const std::pair<Words, const char*> cases[] = {
      {{HCOMM_RUN, "true"}, "--nranks is required"},
      {{HCOMM_RUN, "-n", "0", "true"}, "Value 0 not in range .?1 (to|-) 384"},
      {{HCOMM_RUN, "-n", "385", "true"}, "Value 385 not in range .?1 (to|-) 384"},
      {{HCOMM_RUN, "-n", "two", "true"}, "two"},
      {{HCOMM_RUN, "-n", "2"}, "PROGRAM is required"},
      {{HCOMM_RUN, "-n", "2", "--bogus", "true"}, "unknown option --bogus"},
  };
  for (const auto& [command, cause] : cases) {
    const Outcome outcome = outcomeOf(command);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.errors, testing::ContainsRegex(cause));  // CLI11's releases differ.
  }
}

TEST(Launch, SaysOnceWhyTheProgramCannotBeExecuted) {
  const Outcome missing = outcomeOf({HCOMM_RUN, "-n", "4", "./no-such-%s"});
  EXPECT_EQ(missing.status, 127);
  EXPECT_EQ(missing.errors,
            "hcomm-run: cannot execute './no-such-%s': No such file or directory\n");

  const Outcome forbidden = outcomeOf({HCOMM_RUN, "-n", "4", "--tag-output", "/dev/null"});
  EXPECT_EQ(forbidden.status, 126);
  EXPECT_EQ(forbidden.errors, "hcomm-run: cannot execute '/dev/null': Permission denied\n");
}

TEST(Launch, SaysWhenItRunsOutOfDescriptors) {
  const Outcome outcome =
      outcomeOf(within("ulimit -n 32; exec \"$@\"", job(32, "sleep 60", {"--tag-output"})));
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.errors, HasSubstr("Too many open files"));
}

constexpr const char* kPrintCpus = "sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status";

TEST(Placement, KeepsTheThreadsOfACoreTogetherAndSharesEvenly) {
  using Shares = std::vector<run::Cpus>;
  const Shares cores{{0, 3}, {1, 4}, {2, 5}};
  EXPECT_EQ(run::divide(cores, 1), (Shares{{0, 3, 1, 4, 2, 5}}));
  EXPECT_EQ(run::divide(cores, 2), (Shares{{0, 3}, {1, 4, 2, 5}}));
  EXPECT_EQ(run::divide(cores, 3), cores);
  EXPECT_EQ(run::divide(cores, 5), (Shares{{0, 3}, {0, 3}, {1, 4}, {1, 4}, {2, 5}}));
}

TEST(Placement, SpreadsSurplusRanksEvenly) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  const int nranks = std::min(2 * CPU_COUNT(&allowed), 384);
  const Words shares = linesOf(outcomeOf(job(nranks, kPrintCpus)).output);
  ASSERT_THAT(shares, SizeIs(nranks));
  const std::set cores(shares.begin(), shares.end());
  EXPECT_GE(cores.size(), CPU_COUNT(&allowed) / 2);  // A core may have two hardware threads.
  for (const std::string& core : cores) {
    EXPECT_NEAR(std::ranges::count(shares, core), 1.0 * nranks / cores.size(), 0.99) << core;
  }
}

TEST(Placement, StaysWithinTheCallersAffinity) {
  const std::string cpu = std::to_string(sched_getcpu());
  const Outcome outcome = outcomeOf(within("taskset -c " + cpu + " \"$@\"", job(3, kPrintCpus)));
  EXPECT_THAT(linesOf(outcome.output), ElementsAre(cpu, cpu, cpu));
}

TEST(Placement, CanBeTurnedOff) {
  const std::string all = outcomeOf({"sh", "-c", kPrintCpus}).output;
  EXPECT_EQ(outcomeOf(job(2, kPrintCpus, {"--no-bind"})).output, all + all);
}

TEST(Tags, GoOnWholeLinesOfBothStreams) {
  const Outcome outcome = outcomeOf(
      job(2, R"(printf a; sleep 0.05; printf 'b\n\nunended'; echo oops >&2)", {"--tag-output"}));
  EXPECT_THAT(linesOf(outcome.output), UnorderedElementsAre("[0] ab", "[0] ", "[0] unended",
                                                            "[1] ab", "[1] ", "[1] unended"));
  EXPECT_THAT(linesOf(outcome.errors), UnorderedElementsAre("[0] oops", "[1] oops"));
}

TEST(Tags, KeepLinesLongerThanAPipeWhole) {
  const Words lines =
      linesOf(outcomeOf(job(2, R"(printf '%0200000d\n' 0)", {"--tag-output"})).output);
  EXPECT_THAT(lines, ElementsAre(SizeIs(200004), SizeIs(200004)));
}

TEST(Tags, PassOnABrokenPipe) {
  const Outcome outcome =
      outcomeOf(within("set -o pipefail; \"$@\" | head -1", job(2, "exec yes", {"--tag-output"})));
  EXPECT_EQ(outcome.status, 128 + SIGPIPE);
}

TEST(Tags, ReportLostOutput) {
  const Outcome outcome = outcomeOf(within("\"$@\" >/dev/full", job(1, "echo", {"--tag-output"})));
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.errors, HasSubstr("No space left on device"));
}

TEST(Tags, DoNotDelaySignalsWhenTheReaderStalls) {
  Process launcher(job(1, "echo $$; exec yes", {"--tag-output"}));
  const std::string rank = launcher.readLine().substr(sizeof "[0]");
  std::this_thread::sleep_for(50ms);
  kill(launcher.pid(), SIGTERM);
  EXPECT_THAT(rank, SoonDisappears());
  EXPECT_EQ(launcher.finish().status, 128 + SIGTERM);
}

TEST(Signals, ReachEveryRank) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    Process launcher(
        job(2, "sleep 60 & trap 'echo caught; exit 0' " + std::to_string(signal) + "; echo; wait"));
    readLines(launcher, 2);
    kill(launcher.pid(), signal);
    EXPECT_EQ(launcher.finish().output, "caught\ncaught\n") << "signal " << signal;
  }
}

TEST(Signals, RankZeroReadsTheTerminalAndGetsEachInterruptOnce) {
  const run::FileDescriptor keyboard(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!keyboard.isOpen() || unlockpt(keyboard.get()) != 0) GTEST_SKIP() << "needs a terminal";
  Process launcher(
      job(1,
          "sleep 0.05; read word; sleep 60 & trap 'echo interrupt' INT; trap 'exit 0' USR1;"
          "echo $word; while :; do wait; done"),
      ptsname(keyboard.get()));
  dprintf(keyboard.get(), "typed\n");
  EXPECT_EQ(launcher.readLine(), "typed");
  dprintf(keyboard.get(), "\x03");
  EXPECT_EQ(launcher.readLine(), "interrupt");
  kill(launcher.pid(), SIGUSR1);
  EXPECT_EQ(launcher.finish().output, "");
}

TEST(Signals, AnInterruptReachesARankThatLeftTheProcessGroup) {
  const run::FileDescriptor keyboard(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!keyboard.isOpen() || unlockpt(keyboard.get()) != 0) GTEST_SKIP() << "needs a terminal";
  Process launcher(job(1, "exec setsid sh -c 'echo; exec sleep 60'"), ptsname(keyboard.get()));
  launcher.readLine();
  dprintf(keyboard.get(), "\x03");
  EXPECT_EQ(launcher.finish().status, 128 + SIGINT);
}

TEST(Failure, GivesTheStatusOfTheRankThatFailed) {
  const Outcome outcome = outcomeOf(job(3, "[ $HCOMM_RANK = 1 ] && exit 7; exec sleep 60"));
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.errors, "hcomm-run: rank 1 exited with status 7\n");
}

TEST(Failure, ASuccessfulRankDoesNotEndTheOthers) {
  EXPECT_EQ(outcomeOf(job(2, "[ $HCOMM_RANK = 0 ] && exit; sleep 0.1; echo late")).output,
            "late\n");
}

TEST(Failure, AsksTheOthersToEndAndThenKillsThem) {
  Process launcher(job(2, "trap 'echo asked' TERM; echo $$; while :; do sleep 60 & wait; done"));
  const Words ranks = readLines(launcher, 2);
  kill(std::stoi(ranks[0]), SIGKILL);
  const Outcome outcome = launcher.finish();
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_EQ(outcome.output, "asked\n");
  EXPECT_THAT(outcome.errors, HasSubstr("was killed by signal 9"));
  EXPECT_THAT(ranks, Each(SoonDisappears()));
}

TEST(Orphans, NoneAfterSuccess) {
  const Outcome outcome = outcomeOf(job(2, "setsid sleep 60 >&- & echo $!"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(linesOf(outcome.output), ElementsAre(SoonDisappears(), SoonDisappears()));
}

TEST(Orphans, NoneWhenTheLauncherIsKilled) {
  Process launcher(job(2, kProcessTree));
  const Words pids = readLines(launcher, 6);
  kill(launcher.pid(), SIGKILL);
  EXPECT_THAT(pids, Each(SoonDisappears()));
}

TEST(Orphans, NoneWhenItsProcessGroupIsKilled) {
  // Tagged lines flow only once the launch is complete.
  Process launcher(job(2, kProcessTree, {"--tag-output"}));
  Words pids = readLines(launcher, 6);
  for (std::string& line : pids) line.erase(0, sizeof "[0]");
  kill(-launcher.pid(), SIGKILL);
  EXPECT_THAT(pids, Each(SoonDisappears()));
}

TEST(Orphans, NoneWhenTheSupervisorIsKilled) {
  Process launcher(job(1, std::string("echo $PPID; ") + kProcessTree));
  const Words pids = readLines(launcher, 4);
  kill(std::stoi(pids[0]), SIGKILL);
  EXPECT_EQ(launcher.finish().status, 128 + SIGKILL);
  EXPECT_THAT(pids, Each(SoonDisappears()));
}

TEST(Orphans, AnInheritedChildIsLeftAlone) {
  const Words command = within("exec \"$@\" > >(cat; echo survived)", job(1, "echo hello"));
  EXPECT_EQ(outcomeOf(command).output, "hello\nsurvived\n");
}

}  // namespace
}  // namespace hcomm::test
