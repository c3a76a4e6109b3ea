#include "api/ccu/boundary.h"

namespace hcomm::api {

hcommCcuResult_t currentCcuResult() noexcept {
  try {
    throw;
  } catch (const ccu::Refusal& refusal) {
    return refusal.code();
  } catch (const Error& error) {
    switch (error.result()) {
      case hcommInvalidArgument: return HCOMM_CCU_E_PARA;
      case hcommInvalidUsage: return HCOMM_CCU_E_RUNTIME;
      case hcommRemoteError: return HCOMM_CCU_E_REMOTE;
      case hcommTimeout: return HCOMM_CCU_E_TIMEOUT;
      case hcommSystemError: return HCOMM_CCU_E_SYSTEM;
      default: return HCOMM_CCU_E_INTERNAL;
    }
  } catch (const std::bad_alloc&) {
    return HCOMM_CCU_E_SYSTEM;
  } catch (...) {
    return HCOMM_CCU_E_INTERNAL;
  }
}

}  // namespace hcomm::api

const char* hcommCcuGetErrorString(hcommCcuResult_t result) {
  switch (result) {
    case HCOMM_CCU_SUCCESS: return "no error";
    case HCOMM_CCU_E_PARA: return "invalid parameter";
    case HCOMM_CCU_E_PTR: return "null pointer, or nothing is being recorded";
    case HCOMM_CCU_E_NOT_FOUND: return "unknown handle";
    case HCOMM_CCU_E_UNAVAIL: return "a CCU resource is short";
    case HCOMM_CCU_E_NOT_SUPPORT: return "not supported";
    case HCOMM_CCU_E_INTERNAL: return "impossible order or nesting of calls";
    case HCOMM_CCU_E_SYSTEM: return "the operating system refused something";
    case HCOMM_CCU_E_RUNTIME: return "a kernel faulted, or the communicator was aborted";
    case HCOMM_CCU_E_REMOTE: return "a peer died, left or failed";
    case HCOMM_CCU_E_TIMEOUT: return "timed out";
    default: return "unknown result";
  }
}
