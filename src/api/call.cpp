#include "api/call.h"

namespace hcomm::api {

void refuseBuffer(const void* start, uint64_t bytes, DataType type, const char* name) {
  if (start == nullptr) {
    fail(hcommInvalidArgument, "{} is NULL, but must hold {} bytes", name, bytes);
  }
  if (toWord(start) % sizeOf(type) != 0) {
    fail(hcommInvalidArgument, "{} is {}, which is not aligned for {}", name, start, nameOf(type));
  }
  fail(hcommInvalidArgument, "{} is {}, and {} bytes from there overflow", name, start, bytes);
}

void refuseOverlap(const Traffic& traffic) {
  const char* rule = traffic.splitInput == traffic.splitOutput ? "send must equal recv"
                     : traffic.splitInput ? "recv must be this rank's block of send"
                                          : "send must be this rank's block of recv";
  fail(hcommInvalidArgument, "send and recv overlap; for {} in place, {}", traffic.name, rule);
}

}  // namespace hcomm::api
