// A kernel's resources, and arithmetic on those that are registers.
#ifndef HCOMM_CCU_RESOURCES_HPP
#define HCOMM_CCU_RESOURCES_HPP

#include <hcomm/ccu_record.h>

#include <cstdint>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming, *-explicit-*): operands convert implicitly.
namespace hcomm::ccu {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace language {

using Result = hcommCcuResult_t;
using Channel = hcommCcuChannel_t;

// The caller's line, which diagnostics quote. Leave each such parameter to its default.
struct Where {
  static constexpr Where here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  void note() const { hcommCcuSetOrigin(file, line); }

  const char* file;
  int line;
};

// ---- Resources ----
// A constructor takes a resource for the life of the kernel. A copy is another name for the same
// one.

namespace detail {

struct Taken {
  hcommCcuId_t id;
};

inline Taken take(hcommCcuKind_t kind, uint32_t count, Where where) {
  Taken first{};
  where.note();
  hcommCcuTake(kind, count, &first.id);
  return first;
}

template <class T>
std::vector<hcommCcuId_t> idsOf(const std::vector<T>& items) {
  std::vector<hcommCcuId_t> ids;
  ids.reserve(items.size());
  for (const T& item : items) ids.push_back(item.id());
  return ids;
}

}  // namespace detail

template <hcommCcuKind_t kind>
class Resource {
 public:
  static constexpr hcommCcuKind_t kKind = kind;

  explicit Resource(detail::Taken taken) : id_(taken.id) {}
  Resource(Where where = Where::here()) : Resource(detail::take(kind, 1, where)) {}

  hcommCcuId_t id() const { return id_; }

 private:
  hcommCcuId_t id_;
};

using Event = Resource<HCOMM_CCU_EVENT>;       // 16 flag bits.
using CcuBuffer = Resource<HCOMM_CCU_BUFFER>;  // 4096 bytes.
using CascCnt = Resource<HCOMM_CCU_CASC_CNT>;  // A total that peers' writes add to.

template <hcommCcuKind_t kind>
class Register;
struct Expression;

// A Variable, an Address, a constant, or an expression, which is computed into a new Variable.
struct Operand {
  Operand(uint64_t constant, Where at = Where::here()) : raw{0, constant}, where(at) {}
  template <hcommCcuKind_t kind>
  Operand(const Register<kind>& in, Where at = Where::here()) : raw{in.id(), 0}, where(at) {}
  Operand(const Expression& expression);

  hcommCcuOperand_t raw;
  Where where;
};

// It is recorded where it is assigned or used.
struct Expression {
  void into(hcommCcuId_t result) const {
    left.where.note();
    hcommCcuCompute(result, left.raw, op, right.raw);
  }

  Operand left;
  hcommCcuAlu_t op;
  Operand right;
};

inline Operand::Operand(const Expression& expression)
    : raw{detail::take(HCOMM_CCU_VARIABLE, 1, expression.left.where).id, 0},
      where(expression.left.where) {
  expression.into(raw.id);
}

// Assigning to one records an assignment.
template <hcommCcuKind_t kind>
class Register : public Resource<kind> {
 public:
  explicit Register(detail::Taken taken) : Resource<kind>(taken) {}
  Register(Where where = Where::here()) : Resource<kind>(where) {}
  explicit Register(uint64_t constant, Where where = Where::here()) : Resource<kind>(where) {
    *this = Operand(constant, where);
  }
  Register(const Expression& value) : Resource<kind>(value.left.where) { *this = value; }
  Register(const Register&) = default;
  ~Register() = default;

  Register& operator=(const Operand& value) {
    value.where.note();
    hcommCcuAssign(this->id(), value.raw);
    return *this;
  }
  Register& operator=(const Expression& value) {
    value.into(this->id());
    return *this;
  }
  Register& operator=(const Register& value) {  // NOLINT(*-self-assignment, cert-oop54-cpp)
    *this = Operand(value, {"", 0});
    return *this;
  }

  Register& operator+=(const Operand& value) { return update(HCOMM_CCU_ADD, value); }
  Register& operator-=(const Operand& value) { return update(HCOMM_CCU_SUB, value); }
  Register& operator*=(const Operand& value) { return update(HCOMM_CCU_MUL, value); }
  Register& operator&=(const Operand& value) { return update(HCOMM_CCU_AND, value); }
  Register& operator|=(const Operand& value) { return update(HCOMM_CCU_OR, value); }
  Register& operator^=(const Operand& value) { return update(HCOMM_CCU_XOR, value); }
  Register& operator<<=(const Operand& value) { return update(HCOMM_CCU_SHL, value); }
  Register& operator>>=(const Operand& value) { return update(HCOMM_CCU_SHR, value); }

 private:
  Register& update(hcommCcuAlu_t op, const Operand& value) {
    return *this = Expression{Operand(*this, value.where), op, value};
  }
};

using Variable = Register<HCOMM_CCU_VARIABLE>;  // 64 bits, unsigned and wrapping.
using Address = Register<HCOMM_CCU_ADDRESS>;    // It can only be assigned and added to.

inline Expression operator+(Operand a, Operand b) { return {a, HCOMM_CCU_ADD, b}; }
inline Expression operator-(Operand a, Operand b) { return {a, HCOMM_CCU_SUB, b}; }
inline Expression operator*(Operand a, Operand b) { return {a, HCOMM_CCU_MUL, b}; }
inline Expression operator&(Operand a, Operand b) { return {a, HCOMM_CCU_AND, b}; }
inline Expression operator|(Operand a, Operand b) { return {a, HCOMM_CCU_OR, b}; }
inline Expression operator^(Operand a, Operand b) { return {a, HCOMM_CCU_XOR, b}; }
inline Expression operator<<(Operand a, Operand b) { return {a, HCOMM_CCU_SHL, b}; }
inline Expression operator>>(Operand a, Operand b) { return {a, HCOMM_CCU_SHR, b}; }
inline Expression operator~(Operand a) { return a ^ UINT64_MAX; }

// Resources with consecutive ids. An index beyond them gives an id that is refused where it is
// used.
template <class T>
class Array {
 public:
  explicit Array(uint32_t size, Where where = Where::here())
      : first_(detail::take(T::kKind, size, where).id), size_(size) {}

  uint32_t size() const { return size_; }
  T operator[](uint32_t index) const {
    return T(detail::Taken{index < size_ ? first_ + index : UINT64_MAX});
  }

 private:
  hcommCcuId_t first_;
  uint32_t size_;
};

// An address in this rank's memory, and the token that covers it.
struct LocalAddr {
  Address addr;
  Variable token;
};

// The same in the memory of a channel's peer, as that peer would name it.
struct RemoteAddr {
  Address addr;
  Variable token;
};

// This rank's memory, or a buffer.
struct Local {
  Local(const LocalAddr& memory) : raw{memory.addr.id(), memory.token.id(), nullptr} {}
  Local(const CcuBuffer& buffer) : raw{buffer.id(), 0, nullptr} {}

  hcommCcuPlace_t raw;
};

}  // namespace language
}  // namespace hcomm::ccu
// NOLINTEND(readability-identifier-naming, *-explicit-*)

#endif
