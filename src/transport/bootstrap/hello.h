// How a rank introduces itself to the hub.
//
// Over a Unix socket, whose other end is known to be the same user, the Hello holds the password.
// Over TCP anything may hold the port, so each side proves that it knows the password instead:
//
//   rank: a Hello that holds a random key      hub: a random challenge
//   rank: its proof                            hub: its proof, if the rank's was right
#pragma once

#include <cstdint>

#include "transport/bootstrap/bootstrap_id.h"

namespace hcomm::transport {

// The same in every version, so that a mismatch can be reported.
struct Hello {
  BootstrapId::Key secret;
  uint32_t version;
  int32_t rank;
  int32_t ranks;
  uint32_t unused = 0;
};

enum class Prover : uint64_t { kRank, kRoot };

inline BootstrapId::Key proofBy(Prover prover, const BootstrapId& bootstrapId, const Hello& hello,
                                const BootstrapId::Key& challenge) {
  const struct {
    Prover prover;
    Hello hello;
    BootstrapId::Key challenge;
  } transcript{prover, hello, challenge};
  return bootstrapId.sign(std::as_bytes(std::span(&transcript, 1)));
}

}  // namespace hcomm::transport
