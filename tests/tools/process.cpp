#include "process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <sstream>
#include <system_error>
#include <utility>

namespace hcomm::test {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

std::string readUntil(int delimiter, std::FILE* file) {
  std::string text;
  for (int c = std::fgetc(file); c != EOF && c != delimiter; c = std::fgetc(file)) {
    text.push_back(static_cast<char>(c));
  }
  return text;
}

}  // namespace

Process::Process(const Words& command, const std::string& input) : errors_(std::tmpfile()) {
  require(errors_ != nullptr, "tmpfile");
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  require(pipe2(ends, O_CLOEXEC) == 0, "pipe2");
  output_.reset(fdopen(ends[0], "r"));
  pid_ = fork();
  if (pid_ == 0) {
    // Tests that run in the background or under nohup inherit ignored signals.
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    setsid();
    dup2(open(input.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(fileno(errors_.get()), STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    std::perror(arguments[0]);
    _exit(EXIT_FAILURE);
  }
  close(ends[1]);
  require(pid_ > 0, "fork");
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::readLine() { return readUntil('\n', output_.get()); }

Outcome Process::finish() {
  std::string output = readUntil(EOF, output_.get());
  int status = 0;
  require(waitpid(std::exchange(pid_, 0), &status, 0) > 0, "waitpid");
  std::rewind(errors_.get());
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), std::move(output),
          readUntil(EOF, errors_.get())};
}

Words linesOf(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace hcomm::test
