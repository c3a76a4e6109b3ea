// One way of running a collective, to be timed against the others.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "collectives.h"

namespace hcomm::bench {

struct Counter {
  std::string_view name;
  uint64_t value;
};

// What really served a call.
struct Route {
  std::string engine;
  std::string algorithm;
  bool fallback = false;  // The engine is not one that the contender's name stands for.
};

class Contender {
 public:
  virtual ~Contender() = default;

  virtual std::string name() const = 0;

  // Returns when the output is ready.
  virtual void run(const Call& call) = 0;

  virtual Route lastRoute() const { return {name()}; }

  // This rank's running totals, always in the same order.
  virtual std::vector<Counter> counters() const { return {}; }
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

}  // namespace hcomm::bench
