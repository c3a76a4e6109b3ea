// Carries vector clocks from a rank's paired calls to those of its calls that must follow them.
#pragma once

#include <vector>

#include "checker/history.h"

namespace hcomm::inspect {

// Takes the later of each pair of ticks.
void merge(Ticks& own, const Ticks& heard);

class CallClocks {
 public:
  struct Start {
    Clock clock;
    uint32_t follows;  // The other timeline's last call that Order::after counts, or 0.
  };

  explicit CallClocks(int ranks) : ends_(ranks * Order::kTimelines) {}

  // Throws a Fault if the calls that this one must follow have not been made.
  Start start(const Site& site, const Order& order) const;
  void finish(const Actor& actor);

 private:
  struct End {
    uint32_t call;
    Ticks ticks;
  };

  std::vector<std::vector<End>> ends_;  // By timeline, one entry for each finished call.
};

}  // namespace hcomm::inspect
