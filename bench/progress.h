// Shows on standard error how far a long run has come.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

namespace hcomm::bench {

// A terminal gets one line that is redrawn, and a log gets a new line every few seconds.
class Progress {
 public:
  explicit Progress(bool enabled) : enabled_(enabled) {}
  ~Progress() { erase(); }

  void show(double fraction, const std::string& activity) {
    if (!enabled_ || Clock::now() < due_) return;
    due_ = Clock::now() + std::chrono::milliseconds(terminal_ ? 200 : 5000);
    erase();
    std::fprintf(stderr, "hcomm-bench: %3.0f%% %s%s", 100 * fraction, activity.c_str(),
                 terminal_ ? "" : "\n");
    drawn_ = terminal_;
  }

  // Clears the terminal's line, so that other output can use it.
  void erase() {
    if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool terminal_ = isatty(STDERR_FILENO) == 1;
  bool drawn_ = false;
  Clock::time_point due_ = Clock::now() + std::chrono::seconds(1);
};

}  // namespace hcomm::bench
