// Moving data: arguments, single words, transfers and reductions.
#ifndef HCOMM_CCU_TRANSFERS_HPP
#define HCOMM_CCU_TRANSFERS_HPP

#include <hcomm/ccu/resources.hpp>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the language has its own names.
namespace hcomm::ccu {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace language {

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
  return hcommCcuReduceBuffers(detail::idsOf(buffers).data(), buffers.size(),
                               detail::transfer(bytes, event, mask, where), type, op);
}

}  // namespace language
}  // namespace hcomm::ccu
// NOLINTEND(readability-identifier-naming)

#endif
