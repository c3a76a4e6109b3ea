// How a rank authenticates itself to the bootstrap root.
//
// Over a Unix socket, whose other end is known to be the same user, the Hello holds the password.
// Over TCP any process may hold the port, so each end proves that it knows the password instead:
//
//   rank: a Hello that holds a random key      root: a random challenge
//   rank: its proof                            root: its proof, if the rank's was right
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

inline BootstrapId::Key proofBy(Prover prover, const BootstrapId& id, const Hello& hello,
                                const BootstrapId::Key& challenge) {
  const struct {
    Prover prover;
    Hello hello;
    BootstrapId::Key challenge;
  } transcript{prover, hello, challenge};
  return id.sign(std::as_bytes(std::span(&transcript, 1)));
}

}  // namespace hcomm::transport
