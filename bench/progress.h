// Shows on standard error how far a long run has come.
#pragma once

#include <chrono>
#include <string>

namespace hcomm::bench {

// A terminal gets one line that is redrawn, and a log gets a new line now and then.
class Progress {
 public:
  Progress();
  ~Progress() { erase(); }

  void show(double fraction, const std::string& activity);

  // Makes way for other output.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  bool terminal_;
  bool drawn_ = false;
  Clock::time_point due_;
};

}  // namespace hcomm::bench
