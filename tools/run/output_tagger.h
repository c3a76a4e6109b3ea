// Copies the ranks' output to the launcher's, a whole line at a time, with the rank in front.
#pragma once

#include <string>
#include <system_error>
#include <vector>

#include "posix.h"

namespace hcomm::run {

class OutputTagger {
 public:
  // Returns the descriptor that `rank` is to use in place of `destination`.
  FileDescriptor connect(int rank, int destination);

  // Copies until every writer has gone. Returns the first error that lost output.
  std::error_code run();

 private:
  struct Source {
    FileDescriptor pipe;
    int destination;
    std::string tag;
    std::string unfinishedLine;
  };

  void copyFrom(Source& source);
  void abandon(int destination, std::error_code why);

  std::vector<Source> sources_;
  std::error_code error_;
};

}  // namespace hcomm::run
