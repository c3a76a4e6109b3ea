// What a thread does for another library while it waits.
#pragma once

#include <chrono>
#include <cstdint>

#include "hcomm/progress.h"

namespace hcomm::transport {

// Per thread, because the other library may allow only some threads to call it.
inline constinit thread_local hcommProgressHook_t progressHook{};

// Nothing wakes a sleeper when the other library has work, so this bounds the delay of that work.
inline constexpr std::chrono::microseconds kHookedNap{100};

enum class Hook : uint8_t { kAbsent, kIdle, kBusy };

inline Hook pollProgressHook() {
  const hcommProgressHook_t hook = progressHook;
  if (hook.poll == nullptr) return Hook::kAbsent;
  return hook.poll(hook.data) != 0 ? Hook::kBusy : Hook::kIdle;
}

}  // namespace hcomm::transport
