// What a launch runs. It owns nothing, so that a blocking launch need not allocate.
#pragma once

#include <span>
#include <string_view>

#include "hcomm/kernel/abi.h"
#include "plan/signature.h"
#include "transport/shm/windows.h"

namespace hcomm::vector {

// What the ranks must agree on beyond the signature. It travels in the header, beside the flag.
struct CallArgs {
  bool operator==(const CallArgs&) const = default;

  std::array<uint64_t, 2> numbers{};
  std::array<char, 32> name{};
};

struct ListedWindow {
  hcommWindow_t handle;
  std::shared_ptr<const transport::Window> mapped;
};

struct Kernel {
  std::string_view name;
  hcommKernelFn_t function;
  const void* arguments;
  int blocks = 1;
  bool checked = false;

  // The rest matters only with a communicator.
  Signature signature;
  CallArgs callArgs;
  std::string (*describe)(Signature, const CallArgs&) = nullptr;
  std::span<const ListedWindow> windows;
  uint64_t stagingBytes = 0;
};

}  // namespace hcomm::vector
