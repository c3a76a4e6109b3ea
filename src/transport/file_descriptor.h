// Owns a file descriptor.
#pragma once

#include <unistd.h>

#include <utility>

namespace hcomm::transport {

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  bool isOpen() const { return fd_ >= 0; }
  void release() { fd_ = -1; }  // Gives up ownership without closing the descriptor.

 private:
  int fd_ = -1;
};

}  // namespace hcomm::transport
