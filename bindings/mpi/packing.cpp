#include "packing.h"

#include <climits>
#include <cstring>

namespace hcomm::mpi {
namespace {

// A handle that MPI has made for the layer.
template <class Handle, int (*kFree)(Handle*)>
class Owned {
 public:
  template <class Make, class... Arguments>
  explicit Owned(Make make, Arguments... arguments) {
    require(make(arguments..., &handle_));
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { kFree(&handle_); }

  Handle get() const { return handle_; }
  Handle committed() {
    require(PMPI_Type_commit(&handle_));
    return handle_;
  }

 private:
  Handle handle_{};
};
using OwnedType = Owned<MPI_Datatype, PMPI_Type_free>;
using OwnedGroup = Owned<MPI_Group, PMPI_Group_free>;

struct TypedBuffer {
  void* start;
  int count;
  MPI_Datatype type;
};

// Calls `use` with a TypedBuffer that describes any number of elements as one element.
void asOne(const Elements& all, auto use) {
  constexpr int kPerBlock = 1 << 30;
  const int64_t blocks = all.count / kPerBlock;
  const OwnedType block(PMPI_Type_contiguous, blocks == 0 ? 0 : kPerBlock, all.layout.type);
  const int counts[] = {static_cast<int>(blocks), static_cast<int>(all.count % kPerBlock)};
  const MPI_Aint offsets[] = {0, blocks * kPerBlock * all.layout.extent};
  const MPI_Datatype types[] = {block.get(), all.layout.type};
  OwnedType whole(PMPI_Type_create_struct, 2, counts, offsets, types);
  use(TypedBuffer{reinterpret_cast<void*>(all.address), 1, whole.committed()});
}

// MPI_Pack counts bytes in an int. A message to oneself has no such limit, but it needs a
// communicator on which the program can have no receive posted.
void copyByMessage(const Elements& from, const Elements& to, MPI_Comm comm) {
  int rank = 0;
  require(PMPI_Comm_rank(comm, &rank));
  const OwnedGroup everyone(PMPI_Comm_group, comm);
  const OwnedGroup self(PMPI_Group_incl, everyone.get(), 1, &rank);
  const Owned<MPI_Comm, PMPI_Comm_free> alone(PMPI_Comm_create_group, comm, self.get(), 0);
  asOne(from, [&](TypedBuffer sent) {
    asOne(to, [&](TypedBuffer received) {
      require(PMPI_Sendrecv(sent.start, 1, sent.type, 0, 0, received.start, 1, received.type, 0, 0,
                            alone.get(), MPI_STATUS_IGNORE));
    });
  });
}

Elements packedAt(const std::byte* start, size_t bytes) {
  return {start, static_cast<int64_t>(bytes), {MPI_PACKED, 1, 1, 0, true}};
}

// Calls MPI_Pack or MPI_Unpack through `convert`, which returns how many bytes that came to.
void convertWith(const Elements& all, auto convert) {
  const auto run = [&](TypedBuffer buffer) {
    if (static_cast<size_t>(convert(buffer)) != all.bytes()) {
      throw std::runtime_error("this MPI packs more than a datatype's own bytes");
    }
  };
  const int count = static_cast<int>(all.count);
  if (all.address != 0) return run({reinterpret_cast<void*>(all.address), count, all.layout.type});
  // MPICH takes MPI_BOTTOM for a null pointer here, so the addresses are made relative.
  const MPI_Aint back = -all.layout.firstByte;
  OwnedType relative(PMPI_Type_create_hindexed, 1, &count, &back, all.layout.type);
  run({all.firstByte(), 1, relative.committed()});
}

}  // namespace

void pack(const Elements& from, std::byte* to, MPI_Comm comm) {
  const size_t bytes = from.bytes();
  if (bytes == 0) return;
  if (from.isDense()) {
    std::memcpy(to, from.firstByte(), bytes);
  } else if (bytes > INT_MAX) {
    copyByMessage(from, packedAt(to, bytes), comm);
  } else {
    convertWith(from, [&](TypedBuffer buffer) {
      int done = 0;
      require(PMPI_Pack(buffer.start, buffer.count, buffer.type, to, bytes, &done, comm));
      return done;
    });
  }
}

void unpack(const std::byte* from, const Elements& to, MPI_Comm comm) {
  const size_t bytes = to.bytes();
  if (bytes == 0) return;
  if (to.isDense()) {
    std::memcpy(to.firstByte(), from, bytes);
  } else if (bytes > INT_MAX) {
    copyByMessage(packedAt(from, bytes), to, comm);
  } else {
    convertWith(to, [&](TypedBuffer buffer) {
      int done = 0;
      require(PMPI_Unpack(from, bytes, &done, buffer.start, buffer.count, buffer.type, comm));
      return done;
    });
  }
}

}  // namespace hcomm::mpi
