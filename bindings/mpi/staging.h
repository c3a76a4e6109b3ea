// Gives hcomm a call's buffers as plain bytes: the program's own where they are dense, and
// otherwise copies. Each rank decides this alone, so ranks with different datatypes still make the
// same hcomm call.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "layout.h"

namespace hcomm::mpi {

// A block for each peer, as hcomm's v forms take them.
struct Listing {
  std::byte* start = nullptr;
  std::vector<size_t> counts, displacements;
};

// A block for each peer, as MPI's do.
struct Blocks {
  explicit Blocks(const Buffers& buffers)
      : given(buffers), origin(buffers.start, 0, Layout::of(buffers.type)) {}

  Elements operator[](int peer) const {
    return origin.slice(given.displacements[peer], given.counts[peer]);
  }
  bool isValid(int ranks) const;
  size_t bytes(int ranks) const;

  Buffers given;
  Elements origin;
};

class Staging {
 public:
  Staging(MPI_Comm comm, int ranks);

  // Starts an attempt at a call. With `copyAll`, no buffer is used where it lies.
  void begin(bool copyAll) {
    copyAll_ = copyAll;
    output_.reset();
    outputs_ = nullptr;
  }

  const std::byte* input(const Elements& from) {
    return from.isDense() && !copyAll_ ? from.firstByte() : copyOf(from);
  }
  std::byte* output(const Elements& to) {
    return to.isDense() && !copyAll_ ? to.firstByte() : standInFor(to);
  }
  std::byte* copyOf(const Elements& from);
  std::byte* standInFor(const Elements& to);

  // In bytes. `to` must last until deliver().
  const Listing& inputs(const Blocks& from);
  const Listing& outputs(const Blocks& to);

  // Blocks that lie end to end, in units of which an element has `lanes`.
  const Listing& consecutive(Integers counts, int lanes);

  // Copies what has arrived in stand-ins to the program's memory.
  void deliver() {
    if (copied_) finishCopies();
  }

 private:
  class Scratch {
   public:
    std::byte* reserve(size_t bytes);
    std::byte* start() const { return memory_.get(); }
    void trim();

   private:
    std::unique_ptr<std::byte[]> memory_;
    size_t capacity_ = 0;
  };

  // Lists the blocks where they lie if it can, and otherwise end to end in `scratch`. Returns
  // which.
  bool listInPlace(const Blocks& blocks, Listing& listing, Scratch& scratch);
  void finishCopies();

  MPI_Comm comm_;
  int ranks_;
  bool copyAll_ = false;
  bool copied_ = false;
  Scratch sent_, received_;
  Listing sentListing_, receivedListing_;
  std::optional<Elements> output_;
  const Blocks* outputs_ = nullptr;
};

}  // namespace hcomm::mpi
