// The notices of paired Plans: what has been posted at each, and what each Post publishes.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "checker/history.h"

namespace hcomm::inspect {

// Both operations move the actor's clock on, and may throw a Fault.
class PostTracker {
 public:
  void post(Actor& actor, const Extent& flag, uint64_t count);

  // Whether the notice has reached `count`. The actor hears only what the first Post to get there
  // published, since no schedule promises more.
  bool await(Actor& actor, const Extent& flag, uint64_t peer, uint64_t count);

  uint64_t countAt(const Extent& flag) const;
  uint64_t posts() const { return posts_; }

 private:
  struct Posted {
    uint64_t count;
    Site site;
    Ticks ticks;
  };

  using FlagKey = std::tuple<int, int, uint64_t>;
  static FlagKey keyOf(const Extent& flag) {
    return {flag.host.value_or(0), flag.owner, flag.begin};
  }

  // The Posts of the latest call to make any, after the last one before them.
  std::map<FlagKey, std::vector<Posted>> flags_;
  uint64_t posts_ = 0;
};

}  // namespace hcomm::inspect
