// The first thing that a rank says to the hub.
#pragma once

#include <cstdint>

#include "transport/rendezvous.h"

namespace hcomm::transport {

// The same in every version, so that a mismatch can be reported.
struct Hello {
  Rendezvous::Key secret;
  uint32_t version;
  int32_t rank;
  int32_t ranks;
  uint32_t unused = 0;
};

}  // namespace hcomm::transport
