// Reaches behind a communicator's handle, for tests of what the API doesn't show.
#pragma once

#include "runtime/communicator.h"
#include "runtime/objects.h"
#include "support/ranks.h"

namespace hcomm::test {

inline runtime::Communicator& internals(const Rank& self) {
  return *runtime::Communicators::share(self.comm);
}

template <class Engine>
Engine& engineOf(const Rank& self, EngineKind kind) {
  return static_cast<Engine&>(*internals(self).planner().engine(kind));
}

}  // namespace hcomm::test
