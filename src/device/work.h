// What streams run.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/error.h"
#include "transport/wait.h"

namespace hcomm::device {

struct Drive {
  bool inspect = false;            // Also check that a wait can still end.
  const Error* earlier = nullptr;  // An unreported failure of the work before this.
};

// A state machine. One thread advances it at a time, but not always the same one.
class Work {
 public:
  virtual ~Work() = default;

  // Rings its doorbells, once it is where a driver can find it. One may be advancing it already.
  virtual void publish() {}

  // Goes on until it would have to wait, and returns why, or nothing once it has finished. An
  // exception finishes it too.
  virtual std::optional<transport::Stall> advance(const Drive& drive) = 0;
};

using Works = std::vector<std::shared_ptr<Work>>;

// Both run every part even if one fails, and then fail with the first error.
std::shared_ptr<Work> inSequence(Works parts);
std::shared_ptr<Work> inParallel(Works parts);

}  // namespace hcomm::device
