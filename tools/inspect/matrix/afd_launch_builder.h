// Builds every rank's launches for round trips of a2e and e2a, from the library's tables and Plans.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "checker/call.h"
#include "ops/moe/afd.h"

namespace hcomm::inspect {

std::string describe(const ops::AfdShape& shape);

// A simulated hcommAfd_t (attention-FFN disaggregation).
class AfdLaunchBuilder {
 public:
  // The topology with only the links from attention ranks to their expert ranks.
  static Topology leastTopology(const ops::AfdShape& shape);

  AfdLaunchBuilder(const ops::AfdShape& shape, const Topology& topology, const ops::Tuning& tuning);

  const SystemModel& system() const { return system_; }

  // `tokens` has every rank's batch in that round trip, and 0 for the expert ranks.
  Call a2e(uint64_t trip, std::span<const uint64_t> tokens) const;
  Call e2a(uint64_t trip, std::span<const uint64_t> tokens) const;

 private:
  // Where one attention rank's rows lie in its expert rank's buffers.
  struct Batch {
    int rank;
    uint64_t slot, firstRow, tokens;
  };

  std::vector<Batch> batchesOf(int expert, std::span<const uint64_t> tokens) const;
  uint64_t slots() const;
  // Lays out the buffers of an a2e with gaps between them, and returns where they end.
  uint64_t layOut(ops::AfdBuffers& buffers, uint64_t rows, bool expert) const;
  std::vector<ExpectedOutput> expectedAtExpert(int expert, std::span<const uint64_t> tokens) const;

  ops::AfdShape shape_;
  ops::AfdLayout layout_;
  SystemModel system_;
  std::vector<std::shared_ptr<const plan::Plan>> a2ePlans_, e2aPlans_;  // By rank.
};

}  // namespace hcomm::inspect
