// Loops, whose iterations and copies the CCU's loop engines run in no order.
#ifndef HCOMM_CCU_LOOPS_HPP
#define HCOMM_CCU_LOOPS_HPP

#include <hcomm/ccu/control.hpp>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the language has its own names.
namespace hcomm::ccu {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace language {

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

  hcommCcuId_t id() const { return id_; }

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
  return hcommCcuLoopGroup(config, maxLoopNum, detail::idsOf(loops).data(), loops.size());
}
inline Result LoopGroup(const Variable& parallelCfg, const Variable& offsetCfg, uint32_t maxLoopNum,
                        const std::vector<Loop>& loops, Where where = Where::here()) {
  where.note();
  return hcommCcuPackedLoopGroup(parallelCfg.id(), offsetCfg.id(), maxLoopNum,
                                 detail::idsOf(loops).data(), loops.size());
}

}  // namespace language
}  // namespace hcomm::ccu
// NOLINTEND(readability-identifier-naming)

#endif
