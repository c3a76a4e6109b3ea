// An implementation that is timed against the others: one of hcomm's engines, or MPI.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "call_sequence.h"

namespace hcomm::bench {

struct Counter {
  std::string_view name;
  uint64_t value;
};

// The engine and the algorithm that actually ran a call.
struct Selection {
  std::string engine;
  std::string algorithm;
  bool fallback = false;  // They differ from what was requested.
};

// What a backend was asked to run, which gives it its name in the reports.
struct BackendId {
  std::string name;
  std::string submission;  // kAsQueued or kAsGraph where the two are compared, or else empty.
  std::string algorithm;   // Empty unless one is forced.

  // Returns a label such as "HOST", or "HOST+TWO_SHOT" if an algorithm is forced.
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

  // After this, run() makes the sequence's current call `times` times. `sequence` must outlive
  // those runs. The MoE backends have no use for this, because they are constructed with their
  // data.
  virtual void prepare(const CallSequence& /*sequence*/, int /*times*/) {}

  // Does one iteration's work, and returns when the output is ready.
  virtual void run() = 0;

  // Returns once no peer needs this rank in order to finish its run(). It is collective and
  // untimed.
  virtual void drain() {}

  // Whether the output must match the reference bit for bit. If not, it goes unchecked.
  virtual bool isExact() const { return true; }

  virtual Selection lastSelection() const { return {id().name}; }

  // Returns this rank's running totals, always in the same order.
  virtual std::vector<Counter> counters() const { return {}; }
};

using Backends = std::vector<std::unique_ptr<Backend>>;

}  // namespace hcomm::bench
