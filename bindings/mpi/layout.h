// Where a datatype keeps its bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arguments.h"

namespace hcomm::mpi {

struct Layout {
  // MPI_DATATYPE_NULL is empty.
  static Layout of(MPI_Datatype type);

  // Whether that many elements lie in memory just as they would be packed.
  bool isDense(int64_t count) const { return ordered && (count <= 1 || extent == size); }

  MPI_Datatype type;
  int64_t size;
  int64_t extent;
  int64_t firstByte;  // From an element's address.
  bool ordered;       // An element's bytes follow each other without a gap, in the type's order.
};

// MPI has shut down, and what the layer kept on its datatypes has gone.
void forgetLayouts();

// Elements in the program's memory. Addresses are numbers, because they may start at MPI_BOTTOM.
struct Elements {
  Elements(const void* start, int64_t many, const Layout& each)
      : address(reinterpret_cast<uintptr_t>(start)), count(many), layout(each) {}
  explicit Elements(const Buffer& buffer)
      : Elements(buffer.start, buffer.count, Layout::of(buffer.type)) {}

  // `many` elements, from the one at `first`.
  Elements slice(int64_t first, int64_t many) const {
    return {reinterpret_cast<void*>(address + first * layout.extent), many, layout};
  }

  size_t bytes() const { return count * layout.size; }
  bool isDense() const { return count == 0 || layout.isDense(count); }
  std::byte* firstByte() const { return reinterpret_cast<std::byte*>(address + layout.firstByte); }

  // If not, the call is MPI's to refuse.
  bool isValid() const {
    if (count <= 0) return count == 0;
    if (layout.type == MPI_DATATYPE_NULL) return false;
    return layout.size == 0 ||
           (firstByte() != nullptr && reinterpret_cast<void*>(address) != MPI_IN_PLACE);
  }

  uintptr_t address;
  int64_t count;
  Layout layout;
};

}  // namespace hcomm::mpi
