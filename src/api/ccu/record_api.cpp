// C entry points: the CCU's language.
#include "api/ccu/boundary.h"
#include "runtime/call.h"
#include "runtime/ccu/session.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

namespace {

using Kind = CcuSession::Kind;

hcommCcuResult_t recorded(const char* name, std::invocable<CcuSession&> auto call) {
  return guardedCcu(name, [&] { CcuSession::run(call); });
}

uint64_t atMost(uint64_t value, uint64_t most, const char* name) {
  if (value > most) ccu::refuse(HCOMM_CCU_E_PARA, "{} may be at most {}", name, most);
  return value;
}

uint64_t packed(BitField field, uint64_t value, const char* name) {
  return field.pack(atMost(value, field.most(), name));
}

uint16_t checkedMask(uint16_t mask) {
  if (mask == 0) ccu::refuse(HCOMM_CCU_E_PARA, "a mask cannot be 0");
  return mask;
}

ccu::Event eventOf(const CcuSession& session, hcommCcuId_t event) {
  return {static_cast<ccu::Id>(session.indexOf(event, Kind::kEvent))};
}

ccu::NotifySlot notifySlotOf(CcuSession& session, hcommCcuChannel_t channel, uint32_t slot,
                             uint16_t mask) {
  return {session.channel(channel), slot, checkedMask(mask)};
}

ccu::Place localMemory(CcuSession& session, hcommCcuPlace_t given) {
  const ccu::Place place = session.place(given);
  if (place.end.isBuffer() || given.channel != nullptr) {
    ccu::refuse(HCOMM_CCU_E_PARA, "Load and Store reach only this rank's memory");
  }
  return place;
}

ccu::Transfer transferOf(CcuSession& session, hcommCcuPlace_t to, hcommCcuPlace_t from,
                         hcommCcuTransfer_t how) {
  if (to.channel != nullptr && from.channel != nullptr) {
    ccu::refuse(HCOMM_CCU_E_PARA, "only one side of a transfer can be a peer's");
  }
  return {session.place(to),
          session.place(from),
          {session.recorder().inRegister(session.operand(how.bytes))},
          eventOf(session, how.event),
          checkedMask(how.mask)};
}

ccu::Transfer reducing(ccu::Transfer transfer, hcommDataType_t type, hcommRedOp_t op) {
  transfer.type = checkedType(type);
  if (op >= hcommSum && op < hcommNumOps) {
    transfer.op = static_cast<ReduceOp>(op);
  } else if (op >= hcommBitAnd && op <= hcommBitXor) {
    transfer.op = static_cast<ReduceOp>(static_cast<int>(ReduceOp::kBitAnd) + op - hcommBitAnd);
  } else {
    ccu::refuse(HCOMM_CCU_E_PARA, "{} is not one of hcommRedOp_t's own operators",
                static_cast<int>(op));
  }
  if (!appliesTo(transfer.op, transfer.type)) {
    ccu::refuse(HCOMM_CCU_E_PARA, "{} does not apply to {}", nameOf(transfer.op),
                nameOf(transfer.type));
  }
  return transfer;
}

ccu::Recorder::Condition conditionOf(CcuSession& session, hcommCcuCondition_t given) {
  const uint64_t index = atMost(given.comparison, HCOMM_CCU_LE, "a hcommCcuComparison_t");
  // Equality reads the same either way round, which spares a register.
  if (given.left.id == 0 && index <= HCOMM_CCU_NE) std::swap(given.left, given.right);
  return {session.recorder().inRegister(session.operand(given.left)),
          static_cast<ccu::Comparison>(static_cast<int>(ccu::Comparison::kEqual) + index),
          session.operand(given.right)};
}

std::vector<ccu::Recorder::Loop> loopsOf(const CcuSession& session, const hcommCcuId_t* ids,
                                         size_t count) {
  std::vector<ccu::Recorder::Loop> loops(atMost(count, ccu::kLoops.most(), "the number of loops"));
  for (size_t index = 0; index < count; ++index) {
    loops[index] = {session.indexOf((&given(ids, "loops"))[index], Kind::kLoop)};
  }
  return loops;
}

}  // namespace

hcommCcuResult_t hcommCcuSetOrigin(const char* file, int line) {
  return recorded(__func__, [&](CcuSession& session) { session.setOrigin(file, line); });
}

hcommCcuResult_t hcommCcuTake(hcommCcuKind_t kind, uint32_t count, hcommCcuId_t* first) {
  return recorded(__func__, [&](CcuSession& session) {
    given(first, "first");
    *first = session.take(static_cast<Kind>(atMost(kind, HCOMM_CCU_CASC_CNT, "a hcommCcuKind_t")),
                          count);
  });
}

hcommCcuResult_t hcommCcuAssign(hcommCcuId_t result, hcommCcuOperand_t value) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().assign(session.anyRegister(result), session.operand(value));
  });
}

hcommCcuResult_t hcommCcuCompute(hcommCcuId_t result, hcommCcuOperand_t left, hcommCcuAlu_t op,
                                 hcommCcuOperand_t right) {
  static_assert(static_cast<Alu>(HCOMM_CCU_SHR) == Alu::kShiftRight);
  return recorded(__func__, [&](CcuSession& session) {
    const auto alu = static_cast<Alu>(atMost(op, HCOMM_CCU_SHR, "a hcommCcuAlu_t"));
    for (const hcommCcuId_t id : {result, left.id, right.id}) {
      if (alu != Alu::kAdd && CcuSession::is(id, Kind::kAddress)) {
        ccu::refuse(HCOMM_CCU_E_PARA, "an Address can only be assigned and added to");
      }
    }
    if (left.id == 0 && alu != Alu::kSub && alu < Alu::kShiftLeft) std::swap(left, right);
    ccu::Recorder& recorder = session.recorder();
    recorder.compute(session.anyRegister(result), recorder.inRegister(session.operand(left)), alu,
                     session.operand(right));
  });
}

hcommCcuResult_t hcommCcuLoadArg(hcommCcuId_t result, uint32_t argument) {
  constexpr uint32_t kHighestId = 4095;
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().loadArg(session.anyRegister(result),
                               atMost(argument, kHighestId, "an argument's id"));
  });
}

hcommCcuResult_t hcommCcuLoad(hcommCcuId_t first, uint32_t count, hcommCcuPlace_t from) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().load(session.variable(first, count), localMemory(session, from), count);
  });
}

hcommCcuResult_t hcommCcuStore(hcommCcuPlace_t to, hcommCcuOperand_t first, uint32_t count) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().store(
        localMemory(session, to),
        count == 1 ? session.operand(first) : session.variable(first.id, count), count);
  });
}

hcommCcuResult_t hcommCcuEventRecord(hcommCcuId_t event, uint16_t mask) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().eventRecord(eventOf(session, event), checkedMask(mask));
  });
}

hcommCcuResult_t hcommCcuEventWait(hcommCcuId_t event, uint16_t mask) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().eventWait(eventOf(session, event), checkedMask(mask));
  });
}

hcommCcuResult_t hcommCcuNotifyRecord(hcommCcuChannel_t channel, uint32_t slot, uint16_t mask) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().notify(notifySlotOf(session, channel, slot, mask));
  });
}

hcommCcuResult_t hcommCcuNotifyWait(hcommCcuChannel_t channel, uint32_t slot, uint16_t mask) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().notifyWait(notifySlotOf(session, channel, slot, mask));
  });
}

hcommCcuResult_t hcommCcuWriteVariableWithNotify(hcommCcuChannel_t channel, hcommCcuOperand_t value,
                                                 uint32_t variableSlot, uint32_t notifySlot,
                                                 uint16_t mask) {
  return recorded(__func__, [&](CcuSession& session) {
    ccu::Recorder& recorder = session.recorder();
    recorder.notify(notifySlotOf(session, channel, notifySlot, mask),
                    recorder.inRegister(session.operand(value)),
                    atMost(variableSlot, ccu::kSlots - 1, "a variable slot"));
  });
}

hcommCcuResult_t hcommCcuGetResByChannel(hcommCcuChannel_t channel, uint32_t variableSlot,
                                         hcommCcuId_t* variable) {
  return recorded(__func__, [&](CcuSession& session) {
    given(variable, "variable") =
        session.slot(channel, atMost(variableSlot, ccu::kSlots - 1, "a variable slot"));
  });
}

hcommCcuResult_t hcommCcuCascCntGetName(hcommCcuId_t variable, hcommCcuId_t counter) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().nameCounter(session.variable(variable),
                                   session.indexOf(counter, Kind::kCounter));
  });
}

hcommCcuResult_t hcommCcuCascCntWait(hcommCcuId_t counter, hcommCcuOperand_t total) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().counterWait(session.indexOf(counter, Kind::kCounter),
                                   session.operand(total));
  });
}

hcommCcuResult_t hcommCcuCascCntClear(hcommCcuId_t counter) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().counterClear(session.indexOf(counter, Kind::kCounter));
  });
}

hcommCcuResult_t hcommCcuCopy(hcommCcuPlace_t to, hcommCcuPlace_t from,
                              hcommCcuTransfer_t transfer) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().copy(transferOf(session, to, from, transfer));
  });
}

hcommCcuResult_t hcommCcuCopyAndCount(hcommCcuPlace_t to, hcommCcuPlace_t from,
                                      hcommCcuTransfer_t transfer, hcommCcuId_t counterName,
                                      uint64_t amount) {
  return recorded(__func__, [&](CcuSession& session) {
    given(to.channel, "the channel of a counted copy");
    ccu::Transfer counted = transferOf(session, to, from, transfer);
    counted.counter = session.variable(counterName);
    counted.parameter = amount;
    session.recorder().copy(counted);
  });
}

hcommCcuResult_t hcommCcuReduce(hcommCcuPlace_t to, hcommCcuPlace_t from,
                                hcommCcuTransfer_t transfer, hcommDataType_t type,
                                hcommRedOp_t op) {
  return recorded(__func__, [&](CcuSession& session) {
    for (const hcommCcuId_t id : {to.id, from.id}) session.indexOf(id, Kind::kAddress);
    session.recorder().reduce(reducing(transferOf(session, to, from, transfer), type, op), 1);
  });
}

hcommCcuResult_t hcommCcuReduceBuffers(const hcommCcuId_t* buffers, size_t count,
                                       hcommCcuTransfer_t transfer, hcommDataType_t type,
                                       hcommRedOp_t op) {
  return recorded(__func__, [&](CcuSession& session) {
    if (count < 2 || count > ccu::kMostBuffersReduced) {
      ccu::refuse(HCOMM_CCU_E_PARA, "a reduction takes from 2 to {} buffers, not {}",
                  ccu::kMostBuffersReduced, count);
    }
    const hcommCcuId_t first = given(buffers, "buffers");
    for (size_t index = 0; index < count; ++index) {
      session.indexOf(buffers[index], Kind::kBuffer);
      if (buffers[index] != first + index) {
        ccu::refuse(HCOMM_CCU_E_PARA, "the buffers of a reduction are not consecutive");
      }
    }
    session.indexOf(first, Kind::kBuffer, count);
    session.recorder().reduce(
        reducing(transferOf(session, {.id = first}, {.id = first + 1}, transfer), type, op),
        static_cast<int>(count) - 1);
  });
}

hcommCcuResult_t hcommCcuEnd() {
  return recorded(__func__, [](CcuSession& session) { session.recorder().end(); });
}

hcommCcuResult_t hcommCcuBeginIf(hcommCcuCondition_t condition) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().beginIf(conditionOf(session, condition));
  });
}

hcommCcuResult_t hcommCcuBeginElse() {
  return recorded(__func__, [](CcuSession& session) { session.recorder().beginElse(); });
}

hcommCcuResult_t hcommCcuBeginWhile() {
  return recorded(__func__, [](CcuSession& session) { session.recorder().beginWhile(); });
}

hcommCcuResult_t hcommCcuTest(hcommCcuCondition_t condition) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().test(conditionOf(session, condition));
  });
}

hcommCcuResult_t hcommCcuBeginDo() {
  return recorded(__func__, [](CcuSession& session) { session.recorder().beginDo(); });
}

hcommCcuResult_t hcommCcuBeginFunc(hcommCcuId_t* func) {
  return recorded(__func__, [&](CcuSession& session) {
    given(func, "func") = session.name(Kind::kFunc, session.recorder().beginFunc().index);
  });
}

hcommCcuResult_t hcommCcuCallFunc(hcommCcuId_t func) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().call({session.indexOf(func, Kind::kFunc)});
  });
}

hcommCcuResult_t hcommCcuBeginLoop(hcommCcuLoopConfig_t config, hcommCcuId_t* loop) {
  return recorded(__func__, [&](CcuSession& session) {
    const uint64_t word = packed(ccu::kLoopStride, config.addrOffset, "a Loop's addrOffset") |
                          packed(ccu::kIterations, config.iterNum, "iterNum");
    given(loop, "loop") = session.name(Kind::kLoop, session.recorder().beginLoop(word).index);
  });
}

hcommCcuResult_t hcommCcuBeginPackedLoop(hcommCcuId_t loopCfg, hcommCcuId_t* loop) {
  return recorded(__func__, [&](CcuSession& session) {
    given(loop, "loop") =
        session.name(Kind::kLoop, session.recorder().beginLoop(session.variable(loopCfg)).index);
  });
}

hcommCcuResult_t hcommCcuLoopGroup(hcommCcuLoopGroupConfig_t config, uint32_t maxLoopNum,
                                   const hcommCcuId_t* loops, size_t count) {
  return recorded(__func__, [&](CcuSession& session) {
    const std::vector<ccu::Recorder::Loop> members = loopsOf(session, loops, count);
    const uint64_t parallel =
        ccu::kLoops.pack(count) | packed(ccu::kCopies, config.cloneNum, "cloneNum") |
        ccu::kFirstCloned.pack(atMost(config.cloneLoopOffset, count, "cloneLoopOffset"));
    const uint64_t offsets = packed(ccu::kAddressOffset, config.addrOffset, "addrOffset") |
                             packed(ccu::kBufferOffset, config.ccuBufferOffset, "ccuBufferOffset") |
                             packed(ccu::kEventOffset, config.eventOffset, "eventOffset");
    session.recorder().loopGroup(parallel, offsets, maxLoopNum, members);
  });
}

hcommCcuResult_t hcommCcuPackedLoopGroup(hcommCcuId_t parallelCfg, hcommCcuId_t offsetCfg,
                                         uint32_t maxLoopNum, const hcommCcuId_t* loops,
                                         size_t count) {
  return recorded(__func__, [&](CcuSession& session) {
    session.recorder().loopGroup(session.variable(parallelCfg), session.variable(offsetCfg),
                                 maxLoopNum, loopsOf(session, loops, count));
  });
}
