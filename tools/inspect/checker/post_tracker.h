// Tracks the flags of paired Plans: the counts posted to each flag, and what each Post publishes.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "checker/history.h"

namespace hcomm::inspect {

// Both post() and await() advance the actor's clock, and may throw a Fault.
class PostTracker {
 public:
  void post(Actor& actor, const Extent& flag, uint64_t count);

  // Returns whether the flag has reached `count`. The actor synchronises only with the first Post
  // that reached it, because later Posts may not have happened yet in another interleaving.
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

  // For each flag, the Posts of the latest call that made any, preceded by the last earlier Post.
  std::map<FlagKey, std::vector<Posted>> flags_;
  uint64_t posts_ = 0;
};

}  // namespace hcomm::inspect
