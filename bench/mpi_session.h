// MPI as a backend, in a build that has it. Nothing here needs <mpi.h>.
#pragma once

#include <memory>
#include <string>

#include "backend.h"
#include "moe/layer.h"

namespace hcomm::bench {

// Lasts from MPI_Init to MPI_Finalize.
class MpiSession {
 public:
  // Collective. Null, with MPI untouched, unless the linked MPI's own launcher started the ranks.
  static std::unique_ptr<MpiSession> join(RankInfo self);

  virtual ~MpiSession() = default;

  // Such as "Open MPI v4.1.4".
  virtual std::string library() const = 0;

  // Null if MPI lacks the operation, the type or the operator, or cannot count `longest` elements.
  virtual std::unique_ptr<Backend> backendFor(const Workload& workload, size_t longest) const = 0;
  virtual MoeBackends backendsFor(MoeLayer& layer) const = 0;
};

}  // namespace hcomm::bench
