// The vocabulary of the layer: MPI's arguments, in whichever width they came, and its failures.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>

namespace hcomm::mpi {

// What a call returns to the program, or nothing if it is left to MPI.
using Outcome = std::optional<int>;
inline constexpr std::nullopt_t kLeftToMpi = std::nullopt;

// An array of counts or displacements: ints, or the 64-bit ones of MPI 4's large-count calls.
class Integers {
 public:
  template <class Integer>
  Integers(const Integer* values) : values_(values), wide_(sizeof(Integer) == sizeof(int64_t)) {
    static_assert(sizeof(Integer) == sizeof(int) || sizeof(Integer) == sizeof(int64_t));
  }

  bool isNull() const { return values_ == nullptr; }

  int64_t operator[](int index) const {
    if (!wide_) return static_cast<const int*>(values_)[index];
    int64_t value = 0;
    std::memcpy(&value, static_cast<const int64_t*>(values_) + index, sizeof value);
    return value;
  }

 private:
  const void* values_;
  bool wide_;
};

struct Buffer {
  const void* start;
  int64_t count;
  MPI_Datatype type;
};

// The send or the receive arguments of an Alltoallv.
struct Buffers {
  const void* start;
  Integers counts, displacements;
  MPI_Datatype type;
};

// A call of the layer's to MPI has failed, and MPI has told the error handler.
struct MpiError : std::runtime_error {
  explicit MpiError(int given) : std::runtime_error("a call to MPI failed"), code(given) {}
  int code;
};

inline void require(int code) {
  if (code != MPI_SUCCESS) throw MpiError(code);
}

}  // namespace hcomm::mpi
