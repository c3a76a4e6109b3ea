#include "progress.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

namespace hcomm::bench {

using namespace std::chrono_literals;

Progress::Progress() : terminal_(isatty(STDERR_FILENO) == 1), due_(Clock::now() + 1s) {}

void Progress::show(double fraction, const std::string& activity) {
  if (Clock::now() < due_) return;
  due_ = Clock::now() + (terminal_ ? 200ms : 5s);
  erase();
  std::fprintf(stderr, "hcomm-bench: %3.0f%% %s%s", 100 * fraction, activity.c_str(),
               terminal_ ? "" : "\n");
  drawn_ = terminal_;
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace hcomm::bench
