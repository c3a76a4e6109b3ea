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
  bool fallback = false;  // It is not what the contender's name stands for.
};

// Who a contender is.
struct Entry {
  std::string name;
  std::string submission;  // kAsQueued or kAsGraph where the two are compared, or else empty.

  std::string algorithm;  // If one is forced.

  // Such as "HOST", or "HOST+TWO_SHOT" if an algorithm is forced.
  std::string spell(const Route& route) const {
    return algorithm.empty() ? route.engine : route.engine + "+" + route.algorithm;
  }
  std::string label() const {
    return spell({name, algorithm}) + (submission.empty() ? "" : "/" + submission);
  }
};

inline constexpr const char* kMpi = "MPI";
inline constexpr const char* kAsQueued = "queued";
inline constexpr const char* kAsGraph = "graph";

class Contender {
 public:
  virtual ~Contender() = default;

  virtual Entry entry() const = 0;

  // Untimed, and comes before any run() with the same arguments.
  virtual void prepare(const Call& /*call*/, int /*times*/) {}

  // Makes the call `times` times, and returns when the output is ready.
  virtual void run(const Call& call, int times) = 0;

  // Untimed and collective. Afterwards no peer needs this rank in order to finish its run().
  virtual void settle() {}

  // Whether the output is promised to match the reference bit for bit.
  virtual bool isExact() const { return true; }

  virtual Route lastRoute() const { return {entry().name}; }

  // This rank's running totals, always in the same order.
  virtual std::vector<Counter> counters() const { return {}; }
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

}  // namespace hcomm::bench
