// Owned file descriptors, and system call failures as exceptions.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace hcomm::run {

// Returns the result of a system call, or throws `failure` with errno if the result is negative.
template <class Result>
Result check(Result result, const char* failure) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), failure);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  bool isOpen() const { return fd_ >= 0; }
  void close() {
    if (isOpen()) ::close(std::exchange(fd_, -1));
  }

 private:
  int fd_ = -1;
};

struct Pipe {
  Descriptor reader;
  Descriptor writer;

  static Pipe open() {
    int ends[2];
    check(pipe2(ends, O_CLOEXEC), "cannot create a pipe");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
  }
};

}  // namespace hcomm::run
