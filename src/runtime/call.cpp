#include "runtime/call.h"

namespace hcomm::runtime {

void refuseBuffer(const void* start, uint64_t bytes, DataType type, const char* name) {
  if (start == nullptr) {
    fail(hcommInvalidArgument, "{} is NULL, but must hold {} bytes", name, bytes);
  }
  if (toWord(start) % sizeOf(type) != 0) {
    fail(hcommInvalidArgument, "{} is {}, which is not aligned for {}", name, start, nameOf(type));
  }
  fail(hcommInvalidArgument, "{} is {}, and {} bytes from there overflow", name, start, bytes);
}

void refuseOverlap(const CollectiveTraits& traits) {
  const char* rule = traits.splitInput == traits.splitOutput ? "send must equal recv"
                     : traits.splitInput ? "recv must be this rank's block of send"
                                         : "send must be this rank's block of recv";
  fail(hcommInvalidArgument, "send and recv overlap; for {} in place, {}", traits.name, rule);
}

Call gatherFor(Collective name, Bytes own, void* all, Membership self) {
  Call call = regularCall<Collective::kAllGather>({own.data(), all, own.size()}, self);
  call.signature = Signature(name, own.size(), DataType::kUint8, ReduceOp::kSum, 0);
  return call;
}

}  // namespace hcomm::runtime
