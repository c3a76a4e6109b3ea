#include "predefined.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

namespace hcomm::mpi {
namespace {

// The groups by which MPI says which operator takes which type.
enum Group : uint8_t {
  kSigned = 1,
  kUnsigned = 2,
  kFortranInteger = 4,  // With the types that are common to all languages.
  kFloat = 8,
  kComplex = 16,
  kLogical = 32,
  kByte = 64,
  kText = 128,
  kCInteger = kSigned | kUnsigned,
  kInteger = kCInteger | kFortranInteger,
};

struct Predefined {
  MPI_Datatype handle;
  Group group;
  int size;
  hcommDataType_t element;
};

std::optional<hcommDataType_t> elementOf(Group group, int size) {
  if (group == kComplex) return elementOf(kFloat, size / 2);
  if (group == kFloat) {
    if (size != 4 && size != 8) return std::nullopt;
    return size == 4 ? hcommFloat32 : hcommFloat64;
  }
  const bool hasSign = group == kSigned || group == kFortranInteger;
  switch (size) {
    case 1: return hasSign ? hcommInt8 : hcommUint8;
    case 2: return hasSign ? hcommInt16 : hcommUint16;
    case 4: return hasSign ? hcommInt32 : hcommUint32;
    case 8: return hasSign ? hcommInt64 : hcommUint64;
    default: return std::nullopt;
  }
}

// Sizes are asked for, because Fortran's depend on how MPI was built, and may be missing. The
// commonest types come first.
std::vector<Predefined> listPredefined() {
  std::vector<Predefined> all;
  const auto add = [&](Group group, std::initializer_list<MPI_Datatype> handles) {
    for (MPI_Datatype handle : handles) {
      int size = 0;
      if (handle == MPI_DATATYPE_NULL || PMPI_Type_size(handle, &size) != MPI_SUCCESS) continue;
      if (const auto element = elementOf(group, size)) {
        all.push_back({handle, group, size, *element});
      }
    }
  };
  add(kFloat, {MPI_DOUBLE, MPI_FLOAT});
  add(kSigned, {MPI_INT, MPI_LONG, MPI_LONG_LONG});
  add(kByte, {MPI_BYTE});
  add(kText, {MPI_CHAR});
  add(kFloat, {MPI_DOUBLE_PRECISION, MPI_REAL});
  add(kFortranInteger, {MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT});
  add(kSigned, {MPI_INT64_T, MPI_INT32_T, MPI_INT16_T, MPI_INT8_T, MPI_SHORT, MPI_SIGNED_CHAR});
  add(kUnsigned, {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T,
                  MPI_UINT32_T, MPI_UINT16_T, MPI_UINT8_T, MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR});
  add(kComplex, {MPI_C_DOUBLE_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
                 MPI_CXX_FLOAT_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX});
  add(kLogical, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL});
#if defined(MPI_REAL4) && defined(MPI_REAL8) && defined(MPI_INTEGER4) && defined(MPI_INTEGER8)
  add(kFloat, {MPI_REAL8, MPI_REAL4});
  add(kFortranInteger, {MPI_INTEGER8, MPI_INTEGER4});
#endif
  return all;
}

const Predefined* find(MPI_Datatype type) {
  static const auto& all = *new auto(listPredefined());  // Programs call MPI from atexit too.
  const auto found = std::ranges::find(all, type, &Predefined::handle);
  return found == all.end() ? nullptr : &*found;
}

struct Operator {
  MPI_Op handle;
  int groups;
  hcommRedOp_t op;
  bool logical = false;
};

// A boolean has only two values, so its bits can be combined as they are.
const Operator kOperators[] = {
    {MPI_SUM, kInteger | kFloat | kComplex, hcommSum},
    {MPI_MAX, kInteger | kFloat, hcommMax},
    {MPI_MIN, kInteger | kFloat, hcommMin},
    {MPI_PROD, kInteger | kFloat, hcommProd},
    {MPI_LAND, kCInteger | kLogical, hcommBitAnd, true},
    {MPI_LOR, kCInteger | kLogical, hcommBitOr, true},
    {MPI_LXOR, kCInteger | kLogical, hcommBitXor, true},
    {MPI_BAND, kInteger | kByte, hcommBitAnd},
    {MPI_BOR, kInteger | kByte, hcommBitOr},
    {MPI_BXOR, kInteger | kByte, hcommBitXor},
};

}  // namespace

std::optional<Reduction> reductionOf(MPI_Datatype type, MPI_Op op) {
  const Operator* const row = std::ranges::find(kOperators, op, &Operator::handle);
  if (row == std::end(kOperators)) return std::nullopt;
  const Predefined* const known = find(type);
  if (known == nullptr || (known->group & row->groups) == 0) return std::nullopt;
  return Reduction{known->element, row->op, known->group == kComplex ? 2 : 1,
                   row->logical && known->group != kLogical};
}

int plainSizeOf(MPI_Datatype type) {
  const Predefined* const known = find(type);
  return known == nullptr ? 0 : known->size;
}

}  // namespace hcomm::mpi
