#include "layout.h"

#include <algorithm>
#include <vector>

#include "keyval.h"
#include "predefined.h"

namespace hcomm::mpi {
namespace {

// What MPI_Type_get_envelope reports.
struct TypeEnvelope {
  explicit TypeEnvelope(MPI_Datatype type) {
#if MPI_VERSION >= 4
    require(PMPI_Type_get_envelope_c(type, &integers, &addresses, &largeCounts, &types, &combiner));
#else
    require(PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner));
#endif
  }

  bool isPredefined() const {
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
  }

#if MPI_VERSION >= 4
  using Count = MPI_Count;
#else
  using Count = int;
#endif
  Count integers = 0, addresses = 0, largeCounts = 0, types = 0;
  int combiner = MPI_COMBINER_NAMED;
};

// The arguments that a derived type was made from.
class TypeContents {
 public:
  TypeContents(MPI_Datatype type, const TypeEnvelope& envelope)
      : combiner_(envelope.combiner),
        integers_(envelope.integers),
        addresses_(envelope.addresses),
        types_(envelope.types) {
    require(PMPI_Type_get_contents(type, integers_.size(), addresses_.size(), types_.size(),
                                   integers_.data(), addresses_.data(), types_.data()));
  }
  TypeContents(const TypeContents&) = delete;
  TypeContents& operator=(const TypeContents&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a type that MPI has just listed has an envelope.
  ~TypeContents() {
    for (MPI_Datatype& type : types_) {
      if (!TypeEnvelope(type).isPredefined()) PMPI_Type_free(&type);
    }
  }

  // Each block must be dense, and start where the one before it ended. A wrong "no" costs a copy.
  bool isOrdered() const {
    const int blocks = blockCount();
    if (blocks == 0) return false;
    const Layout common = Layout::of(types_[0]);
    std::optional<int64_t> end;
    for (int index = 0; index < blocks; ++index) {
      const Layout each = combiner_ == MPI_COMBINER_STRUCT ? Layout::of(types_[index]) : common;
      const auto [offset, count] = block(index, each.extent);
      if (count * each.size == 0) continue;
      const int64_t start = offset + each.firstByte;
      if (!each.isDense(count) || start != end.value_or(start)) return false;
      end = start + count * each.size;
    }
    return true;
  }

 private:
  struct Block {
    int64_t offset, count;
  };

  // How many blocks need looking at, or 0 for a kind of type that is always packed.
  int blockCount() const {
    switch (combiner_) {
      case MPI_COMBINER_DUP:
      case MPI_COMBINER_RESIZED:
      case MPI_COMBINER_CONTIGUOUS: return 1;
      case MPI_COMBINER_VECTOR:
      case MPI_COMBINER_HVECTOR: return std::min(integers_[0], 2);
      case MPI_COMBINER_INDEXED:
      case MPI_COMBINER_HINDEXED:
      case MPI_COMBINER_INDEXED_BLOCK:
      case MPI_COMBINER_HINDEXED_BLOCK:
      case MPI_COMBINER_STRUCT: return integers_[0];
      default: return 0;
    }
  }

  Block block(int index, int64_t extent) const {
    const std::vector<int>& given = integers_;
    switch (combiner_) {
      case MPI_COMBINER_CONTIGUOUS: return {0, given[0]};
      case MPI_COMBINER_VECTOR: return {extent * given[2] * index, given[1]};
      case MPI_COMBINER_HVECTOR: return {addresses_[0] * index, given[1]};
      case MPI_COMBINER_INDEXED: return {extent * given[1 + given[0] + index], given[1 + index]};
      case MPI_COMBINER_INDEXED_BLOCK: return {extent * given[2 + index], given[1]};
      case MPI_COMBINER_HINDEXED_BLOCK: return {addresses_[index], given[1]};
      case MPI_COMBINER_HINDEXED:
      case MPI_COMBINER_STRUCT: return {addresses_[index], given[1 + index]};
      default: return {0, 1};
    }
  }

  int combiner_;
  std::vector<int> integers_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Datatype> types_;
};

constinit Keyval orderKey([](int* key) {
  return PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, key, nullptr);
});

// For a type that spans just as many bytes as it holds, which may yet be in another order. The
// answer is kept on the type, and so goes when its handle does.
bool isOrdered(MPI_Datatype type) {
  const TypeEnvelope envelope(type);
  if (envelope.isPredefined()) return true;
  if (envelope.largeCounts != 0) return false;

  const int key = orderKey.get();
  void* answer = nullptr;
  int found = 0;
  require(PMPI_Type_get_attr(type, key, &answer, &found));
  if (found == 0) {
    answer = reinterpret_cast<void*>(uintptr_t{TypeContents(type, envelope).isOrdered()});
    require(PMPI_Type_set_attr(type, key, answer));
  }
  return answer != nullptr;
}

}  // namespace

void forgetLayouts() { orderKey.forget(); }

Layout Layout::of(MPI_Datatype type) {
  if (const int size = plainSizeOf(type)) return {type, size, size, 0, true};
  if (type == MPI_DATATYPE_NULL) return {type, 0, 0, 0, true};
  MPI_Count size = 0, lowerBound = 0, extent = 0, firstByte = 0, span = 0;
  require(PMPI_Type_size_x(type, &size));
  if (size == 0) return {type, 0, 0, 0, true};
  require(PMPI_Type_get_extent_x(type, &lowerBound, &extent));
  require(PMPI_Type_get_true_extent_x(type, &firstByte, &span));
  return {type, size, extent, firstByte, span == size && isOrdered(type)};
}

}  // namespace hcomm::mpi
