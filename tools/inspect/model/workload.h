// What there is to model: one operation, as the library's own launches.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "matrix/afd_launch_builder.h"
#include "matrix/case.h"
#include "matrix/detour_launch_builder.h"
#include "matrix/routed_launch_builder.h"

namespace hcomm::inspect {

struct Workload {
  std::string description;
  SystemModel system;
  // Its launches, were its count the given one. They last as long as the Workload.
  std::function<std::vector<Call>(uint64_t count)> launches;
  uint64_t count = 0;
  uint64_t countPerIteration = 0;  // Of a loop whose turns are all alike, or 0.
};

// A communicator, as far as the Plans depend on it.
struct Cluster {
  Topology topology;
  uint64_t stagingBytes = Config().stagingBytes;
};

// Where the library would refuse the call, these throw an Error that says why.

// Without `forced`, the algorithm is the library's choice for buffers in windows.
Workload ordinaryWorkload(const Cluster& cluster, Case given, std::optional<Algorithm> forced = {});
Workload detourWorkload(const Cluster& cluster, DetourCase given);
// Every attention rank has the most tokens. `answered` adds the e2a.
Workload afdWorkload(const Cluster& cluster, const ops::AfdShape& shape, bool answered);
Workload routedWorkload(const Cluster& cluster, Collective collective, const RoutedCase& given);

}  // namespace hcomm::inspect
