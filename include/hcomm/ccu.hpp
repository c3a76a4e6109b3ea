// The CCU's language, for C++17 and later. Nothing here runs: it records a kernel, through the
// calls of <hcomm/ccu_record.h>, which say more about each operation. The first mistake sticks to
// the recording and is what the dry run or the registration returns, so results need no checking.
#ifndef HCOMM_CCU_HPP
#define HCOMM_CCU_HPP

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "hcomm/ccu_record.h"

// NOLINTBEGIN(readability-identifier-naming, *-explicit-*): the language has its own names, and
// its operands convert implicitly.

namespace hcomm::ccu {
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

// ---- Arguments and words ----

// Hoisted to the kernel's entry.
template <hcommCcuKind_t kind>
Result LoadArg(const Register<kind>& result, uint32_t argument, Where where = Where::here()) {
  where.note();
  return hcommCcuLoadArg(result.id(), argument);
}

// These four take effect at once.
inline Result Load(const Variable& result, const LocalAddr& from, Where where = Where::here()) {
  where.note();
  return hcommCcuLoad(result.id(), 1, Local(from).raw);
}
inline Result Load(const Array<Variable>& results, const LocalAddr& from,
                   Where where = Where::here()) {
  where.note();
  return hcommCcuLoad(results[0].id(), results.size(), Local(from).raw);
}
inline Result Store(const LocalAddr& to, const Operand& value, Where where = Where::here()) {
  where.note();
  return hcommCcuStore(Local(to).raw, value.raw, 1);
}
inline Result Store(const LocalAddr& to, const Array<Variable>& values,
                    Where where = Where::here()) {
  where.note();
  return hcommCcuStore(Local(to).raw, {values[0].id(), 0}, values.size());
}

// ---- Synchronisation ----
// A record sets bits. A wait awaits all of its mask, and then clears just those.

inline Result EventRecord(const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  where.note();
  return hcommCcuEventRecord(event.id(), mask);
}
inline Result EventWait(const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  where.note();
  return hcommCcuEventWait(event.id(), mask);
}

inline Result NotifyRecord(Channel channel, uint32_t slot, uint16_t mask = 1,
                           Where where = Where::here()) {
  where.note();
  return hcommCcuNotifyRecord(channel, slot, mask);
}
inline Result NotifyWait(Channel channel, uint32_t slot, uint16_t mask = 1,
                         Where where = Where::here()) {
  where.note();
  return hcommCcuNotifyWait(channel, slot, mask);
}

// The value lands in the peer's variable slot before the bits in its notify slot.
inline Result WriteVariableWithNotify(Channel channel, const Operand& value, uint32_t variableSlot,
                                      uint32_t notifySlot, uint16_t mask = 1,
                                      Where where = Where::here()) {
  where.note();
  return hcommCcuWriteVariableWithNotify(channel, value.raw, variableSlot, notifySlot, mask);
}

// Names what the peer had written to the slot by the channel's latest NotifyWait.
inline Variable GetResByChannel(Channel channel, uint32_t variableSlot,
                                Where where = Where::here()) {
  detail::Taken slot{};
  where.note();
  hcommCcuGetResByChannel(channel, variableSlot, &slot.id);
  return Variable(slot);
}

// Sets `name` to what a peer's Write must be given in order to add to the counter.
inline Result CascCntGetName(const Variable& name, const CascCnt& counter,
                             Where where = Where::here()) {
  where.note();
  return hcommCcuCascCntGetName(name.id(), counter.id());
}
// Awaits at least `total`, and leaves the counter as it is.
inline Result CascCntWait(const CascCnt& counter, const Operand& total,
                          Where where = Where::here()) {
  where.note();
  return hcommCcuCascCntWait(counter.id(), total.raw);
}
inline Result CascCntClear(const CascCnt& counter, Where where = Where::here()) {
  where.note();
  return hcommCcuCascCntClear(counter.id());
}

// ---- Transfers and reductions ----
// Each sets `mask` in `event` when it is done. Until a wait has covered it, leave its operands
// alone.

namespace detail {

// A null channel would mean local memory, so it becomes an id that is refused.
inline hcommCcuPlace_t across(Channel channel, const RemoteAddr& memory) {
  return {channel != nullptr ? memory.addr.id() : 0, memory.token.id(), channel};
}

inline hcommCcuTransfer_t transfer(const Operand& bytes, const Event& event, uint16_t mask,
                                   Where where) {
  where.note();
  return {bytes.raw, event.id(), mask};
}

}  // namespace detail

inline Result LocalCopy(const Local& to, const Local& from, const Operand& bytes,
                        const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  return hcommCcuCopy(to.raw, from.raw, detail::transfer(bytes, event, mask, where));
}

inline Result Read(Channel channel, const Local& to, const RemoteAddr& from, const Operand& bytes,
                   const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  return hcommCcuCopy(to.raw, detail::across(channel, from),
                      detail::transfer(bytes, event, mask, where));
}

inline Result Write(Channel channel, const RemoteAddr& to, const Local& from, const Operand& bytes,
                    const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  return hcommCcuCopy(detail::across(channel, to), from.raw,
                      detail::transfer(bytes, event, mask, where));
}

// What a Write adds, once it has landed, to the peer's cascade counter of that name.
struct Count {
  Variable counterName;
  uint64_t amount = 1;
};

inline Result Write(Channel channel, const RemoteAddr& to, const Local& from, const Operand& bytes,
                    const Event& event, uint16_t mask, const Count& count,
                    Where where = Where::here()) {
  return hcommCcuCopyAndCount(detail::across(channel, to), from.raw,
                              detail::transfer(bytes, event, mask, where), count.counterName.id(),
                              count.amount);
}

// These three make to = to op from, atomically for each element.
inline Result LocalReduce(const LocalAddr& to, const LocalAddr& from, const Operand& bytes,
                          hcommDataType_t type, hcommRedOp_t op, const Event& event,
                          uint16_t mask = 1, Where where = Where::here()) {
  return hcommCcuReduce(Local(to).raw, Local(from).raw, detail::transfer(bytes, event, mask, where),
                        type, op);
}

inline Result ReadReduce(Channel channel, const LocalAddr& to, const RemoteAddr& from,
                         const Operand& bytes, hcommDataType_t type, hcommRedOp_t op,
                         const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  return hcommCcuReduce(Local(to).raw, detail::across(channel, from),
                        detail::transfer(bytes, event, mask, where), type, op);
}

inline Result WriteReduce(Channel channel, const RemoteAddr& to, const LocalAddr& from,
                          const Operand& bytes, hcommDataType_t type, hcommRedOp_t op,
                          const Event& event, uint16_t mask = 1, Where where = Where::here()) {
  return hcommCcuReduce(detail::across(channel, to), Local(from).raw,
                        detail::transfer(bytes, event, mask, where), type, op);
}

// Folds 2 to 8 consecutive buffers of one Array, in order, into the first, and rounds once.
inline Result LocalReduce(const std::vector<CcuBuffer>& buffers, const Operand& bytes,
                          hcommDataType_t type, hcommRedOp_t op, const Event& event,
                          uint16_t mask = 1, Where where = Where::here()) {
  std::vector<hcommCcuId_t> ids;
  ids.reserve(buffers.size());
  for (const CcuBuffer& buffer : buffers) ids.push_back(buffer.id());
  return hcommCcuReduceBuffers(ids.data(), ids.size(), detail::transfer(bytes, event, mask, where),
                               type, op);
}

// ---- Control ----

struct Condition {
  hcommCcuCondition_t noted() const {
    left.where.note();
    return {left.raw, comparison, right.raw};
  }

  Operand left;
  hcommCcuComparison_t comparison;
  Operand right;
};

inline Condition operator==(Operand a, Operand b) { return {a, HCOMM_CCU_EQ, b}; }
inline Condition operator!=(Operand a, Operand b) { return {a, HCOMM_CCU_NE, b}; }
inline Condition operator<(Operand a, Operand b) { return {a, HCOMM_CCU_LT, b}; }
inline Condition operator>=(Operand a, Operand b) { return {a, HCOMM_CCU_GE, b}; }
inline Condition operator>(Operand a, Operand b) { return {a, HCOMM_CCU_GT, b}; }
inline Condition operator<=(Operand a, Operand b) { return {a, HCOMM_CCU_LE, b}; }

namespace detail {

// Ends the block that has just been begun, when it goes out of scope.
class Block {
 public:
  explicit Block(Result /*begun*/, Where where = Where::here()) : where_(where) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    where_.note();
    hcommCcuEnd();
  }

  bool isFirstPass() { return std::exchange(first_, false); }

 private:
  Where where_;
  bool first_ = true;
};

inline Result begin(Result (*opening)(), Where where = Where::here()) {
  where.note();
  return opening();
}

inline bool test(const Condition& condition) {
  hcommCcuTest(condition.noted());
  return true;
}

}  // namespace detail

// A body for CallFunc or a Loop. It belongs to the recording that first calls it.
class Func {
 public:
  template <class Body, class = decltype(std::declval<Body&>()())>
  Func(Body body) : body_(std::move(body)) {}

 private:
  friend class Loop;
  friend Result CallFunc(const Func& func, Where where);

  std::function<void()> body_;
  mutable hcommCcuId_t id_ = 0;
};

// The first call records the body, and every call jumps to it.
inline Result CallFunc(const Func& func, Where where = Where::here());
inline Result CallFunc(const Func& func, Where where) {
  where.note();
  if (func.id_ == 0 && hcommCcuBeginFunc(&func.id_) == HCOMM_CCU_SUCCESS) {
    const detail::Block block(HCOMM_CCU_SUCCESS, where);
    func.body_();
  }
  return hcommCcuCallFunc(func.id_);
}

// ---- Loops ----

using LoopConfig = hcommCcuLoopConfig_t;            // {addrOffset, iterNum}
using LoopGroupConfig = hcommCcuLoopGroupConfig_t;  // {cloneNum, cloneLoopOffset, addrOffset,
                                                    //  ccuBufferOffset, eventOffset}

// Where each field of the packed words starts.
inline constexpr int kLoopCfgIterations = 0, kLoopCfgStride = 13;
inline constexpr int kParallelCfgLoops = 41, kParallelCfgFirstCloned = 48, kParallelCfgCopies = 55;
inline constexpr int kOffsetCfgEvent = 0, kOffsetCfgBuffer = 10, kOffsetCfgAddress = 21;

// Records a body, which only a LoopGroup runs.
class Loop {
 public:
  Loop(const LoopConfig& config, const Func& func, Where where = Where::here()) {
    where.note();
    record(hcommCcuBeginLoop(config, &id_), func, where);
  }
  Loop(const Variable& loopCfg, const Func& func, Where where = Where::here()) {
    where.note();
    record(hcommCcuBeginPackedLoop(loopCfg.id(), &id_), func, where);
  }

  static std::vector<hcommCcuId_t> idsOf(const std::vector<Loop>& loops) {
    std::vector<hcommCcuId_t> ids;
    ids.reserve(loops.size());
    for (const Loop& loop : loops) ids.push_back(loop.id_);
    return ids;
  }

 private:
  static void record(Result begun, const Func& func, Where where) {
    if (begun != HCOMM_CCU_SUCCESS) return;
    const detail::Block block(begun, where);
    func.body_();
  }

  hcommCcuId_t id_ = 0;
};

// Both run the loops and their copies, in no order, and go on once all have finished.
inline Result LoopGroup(const LoopGroupConfig& config, uint32_t maxLoopNum,
                        const std::vector<Loop>& loops, Where where = Where::here()) {
  where.note();
  return hcommCcuLoopGroup(config, maxLoopNum, Loop::idsOf(loops).data(), loops.size());
}
inline Result LoopGroup(const Variable& parallelCfg, const Variable& offsetCfg, uint32_t maxLoopNum,
                        const std::vector<Loop>& loops, Where where = Where::here()) {
  where.note();
  return hcommCcuPackedLoopGroup(parallelCfg.id(), offsetCfg.id(), maxLoopNum,
                                 Loop::idsOf(loops).data(), loops.size());
}

}  // namespace language
}  // namespace hcomm::ccu

// Each takes a body in braces, which C++ runs once, to record it:
//   CCU_IF(a < b) {...} CCU_ELSE CCU_IF(a == b) {...} CCU_ELSE {...}
//   CCU_WHILE(left != 0) {...}
//   CCU_DO {...} CCU_WHILE(left != 0);
#define CCU_IF(condition) HCOMM_CCU_BLOCK(__COUNTER__, hcommCcuBeginIf((condition).noted()), true)
#define CCU_ELSE HCOMM_CCU_BLOCK(__COUNTER__, ::hcomm::ccu::detail::begin(hcommCcuBeginElse), true)
#define CCU_DO HCOMM_CCU_BLOCK(__COUNTER__, ::hcomm::ccu::detail::begin(hcommCcuBeginDo), true)
#define CCU_WHILE(condition)                                                    \
  HCOMM_CCU_BLOCK(__COUNTER__, ::hcomm::ccu::detail::begin(hcommCcuBeginWhile), \
                  ::hcomm::ccu::detail::test(condition))

// The second step expands the counter, so that nested blocks shadow nothing.
#define HCOMM_CCU_BLOCK(number, begun, entered) HCOMM_CCU_NUMBERED_BLOCK(number, begun, entered)
#define HCOMM_CCU_NUMBERED_BLOCK(number, begun, entered)         \
  for (::hcomm::ccu::detail::Block hcommCcuBlock##number{begun}; \
       hcommCcuBlock##number.isFirstPass() && (entered);)

// NOLINTEND(readability-identifier-naming, *-explicit-*)

#endif
