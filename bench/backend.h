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
struct Selection {
  std::string engine;
  std::string algorithm;
  bool fallback = false;  // It is not what the backend's name stands for.
};

// Who a backend is.
struct BackendId {
  std::string name;
  std::string submission;  // kAsQueued or kAsGraph where the two are compared, or else empty.

  std::string algorithm;  // If one is forced.

  // Such as "HOST", or "HOST+TWO_SHOT" if an algorithm is forced.
  std::string labelOf(const Selection& selection) const {
    return algorithm.empty() ? selection.engine : selection.engine + "+" + selection.algorithm;
  }
  std::string label() const {
    return labelOf({name, algorithm}) + (submission.empty() ? "" : "/" + submission);
  }
};

inline constexpr const char* kMpi = "MPI";
inline constexpr const char* kAsQueued = "queued";
inline constexpr const char* kAsGraph = "graph";

class Backend {
 public:
  virtual ~Backend() = default;

  virtual BackendId id() const = 0;

  // Untimed, and comes before any run() with the same arguments.
  virtual void prepare(const Call& /*call*/, int /*times*/) {}

  // Makes the call `times` times, and returns when the output is ready.
  virtual void run(const Call& call, int times) = 0;

  // Untimed and collective. Afterwards no peer needs this rank in order to finish its run().
  virtual void drain() {}

  // Whether the output is promised to match the reference bit for bit.
  virtual bool isExact() const { return true; }

  virtual Selection lastSelection() const { return {id().name}; }

  // This rank's running totals, always in the same order.
  virtual std::vector<Counter> counters() const { return {}; }
};

using Backends = std::vector<std::unique_ptr<Backend>>;

}  // namespace hcomm::bench
