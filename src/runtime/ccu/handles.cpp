#include "runtime/ccu/handles.h"

namespace hcomm::runtime {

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

}  // namespace hcomm::runtime
