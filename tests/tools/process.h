// A child process that a test can signal, and whose output it can read.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace hcomm::test {

using Words = std::vector<std::string>;

struct Outcome {
  int status;  // As a shell reports it.
  std::string output;
  std::string errors;
};

class Process {
 public:
  // The process leads a new session. Its standard input is the file `input`, which becomes the
  // session's controlling terminal if it is a terminal.
  explicit Process(const Words& command, const std::string& input = "/dev/null");
  ~Process();

  pid_t pid() const { return pid_; }

  // The next line of standard output, without its newline.
  std::string readLine();

  // Waits until the process has exited and every holder of its standard output has closed it.
  Outcome finish();

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Close> output_;
  std::unique_ptr<std::FILE, Close> errors_;
  pid_t pid_ = 0;
};

Words linesOf(const std::string& text);

}  // namespace hcomm::test
