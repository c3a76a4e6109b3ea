// Lays out the users' buffers for a Case, and derives the expected outputs from that layout.
#pragma once

#include <cstddef>
#include <vector>

#include "checker/call.h"
#include "matrix/case.h"

namespace hcomm::inspect {

// A buffer at an imaginary address, with each peer's part as the C API lists it, in elements.
struct Buffer {
  uint64_t address = 0;
  std::vector<size_t> counts, displacements;
};

struct Buffers {
  Buffer send, recv;
};

// One exchange of a call.
class BufferLayout {
 public:
  BufferLayout(const Case& given, int ranks, int exchange);

  const Buffers& of(int rank) const { return buffers_[rank]; }

  // Adds this exchange's parts to what each rank sends, and to what it must receive.
  void addExpectations(Call& call) const;

 private:
  size_t countOf(int sender, int receiver) const;
  Buffers layOut(int rank) const;
  std::vector<size_t> displace(const std::vector<size_t>& counts, bool split) const;
  Range partOf(const Buffer& buffer, int peer) const;

  Case case_;
  int ranks_, exchange_;
  std::vector<Buffers> buffers_;
};

}  // namespace hcomm::inspect
