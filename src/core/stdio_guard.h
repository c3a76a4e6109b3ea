// Keeps new file descriptors away from the numbers of standard input, output and error.
#pragma once

namespace hcomm {

// A daemon may have closed 0, 1 or 2. A descriptor that got such a number would receive whatever
// the program prints. So while any guard lives, each closed one holds a placeholder, on which reads
// and writes still fail. That also covers the descriptors that Asio and UCX open.
class StdioGuard {
 public:
  StdioGuard();
  StdioGuard(const StdioGuard&) = delete;
  StdioGuard& operator=(const StdioGuard&) = delete;
  ~StdioGuard();

 private:
  struct Placeholders;
  Placeholders& placeholders_;
};

}  // namespace hcomm
