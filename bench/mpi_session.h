// Gives access to the MPI backends, if the build has MPI. This header does not need <mpi.h>.
#pragma once

#include <memory>
#include <string>

#include "backend.h"
#include "moe/layer.h"

namespace hcomm::bench {

// A session lasts from MPI_Init to MPI_Finalize.
class MpiSession {
 public:
  // It is collective. Unless the linked MPI's own launcher started the ranks, it returns null and
  // does not initialise MPI.
  static std::unique_ptr<MpiSession> join(RankInfo self);

  virtual ~MpiSession() = default;

  // Returns a name such as "Open MPI v4.1.4".
  virtual std::string library() const = 0;

  // Returns null for an in-place workload, if MPI lacks the operation, the type or the operator, or
  // if `longest` elements overflow its counts.
  virtual std::unique_ptr<Backend> backendFor(const Workload& workload, size_t longest) const = 0;
  virtual Backends backendsFor(MoeLayer& layer) const = 0;
};

// These are defined only in a build with MPI, so other code reaches them through a session.
std::unique_ptr<Backend> makeMpiBackend(const Workload& workload, size_t longest, int nranks);
Backends makeMpiBackends(MoeLayer& layer);

}  // namespace hcomm::bench
