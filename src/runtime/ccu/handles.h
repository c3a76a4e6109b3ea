// The CCU's handles, and the result codes that its calls have in place of hcommResult_t.
#pragma once

#include "device/ccu/errors.h"
#include "runtime/objects.h"

namespace hcomm::ccu {
class Channel;
}

namespace hcomm::runtime {

struct CcuChannel {
  std::shared_ptr<Communicator> communicator;  // First, because `end` lies in its segment.
  std::shared_ptr<ccu::Channel> end;
};

// The code for the exception being handled.
[[gnu::cold]] hcommCcuResult_t currentCcuResult() noexcept;

// Dereferences a pointer argument, or refuses NULL.
template <class T>
T& given(T* pointer, const char* name) {
  if (pointer == nullptr) ccu::refuse(HCOMM_CCU_E_PTR, "{} is NULL", name);
  return *pointer;
}

// Runs `look`, which looks the handle up, and turns its error into a CCU result code.
template <class Handle>
auto lookingUp(Handle handle, std::invocable auto look) {
  try {
    return look();
  } catch (const Error& error) {
    throw ccu::Refusal(handle == nullptr ? HCOMM_CCU_E_PTR : HCOMM_CCU_E_NOT_FOUND, error.what());
  }
}

template <class Handle>
auto found(Handle handle) {
  return lookingUp(handle, [&] { return Handles<Handle>::share(handle); });
}

template <class Handle>
auto held(Handle handle) {
  return lookingUp(handle, [&] { return typename Handles<Handle>::Held(handle); });
}

}  // namespace hcomm::runtime
