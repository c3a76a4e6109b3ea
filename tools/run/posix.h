// Pipes, and system call failures as exceptions.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "transport/file_descriptor.h"

namespace hcomm::run {

using transport::FileDescriptor;

// Returns the result of a system call, or throws `failure` with errno if the result is negative.
template <class Result>
Result check(Result result, const char* failure) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), failure);
  return result;
}

struct Pipe {
  FileDescriptor reader;
  FileDescriptor writer;

  static Pipe open() {
    int ends[2];
    check(pipe2(ends, O_CLOEXEC), "cannot create a pipe");
    return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
  }
};

}  // namespace hcomm::run
