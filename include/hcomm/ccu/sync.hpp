// Events, notifications and cascade counters.
//
// A record sets bits. A wait awaits all of its mask, and then clears just those.
#ifndef HCOMM_CCU_SYNC_HPP
#define HCOMM_CCU_SYNC_HPP

#include <hcomm/ccu/resources.hpp>

// NOLINTBEGIN(readability-identifier-naming): the language has its own names.
namespace hcomm::ccu {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace language {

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

}  // namespace language
}  // namespace hcomm::ccu
// NOLINTEND(readability-identifier-naming)

#endif
