// What a launch runs. It owns nothing.
#pragma once

#include <fmt/core.h>

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "core/quote.h"
#include "hcomm/kernel/abi.h"
#include "plan/signature.h"
#include "transport/shm/windows.h"

namespace hcomm::vector {

// What the ranks must agree on beyond the signature. It travels in the header, beside the flag.
struct CallArgs {
  bool operator==(const CallArgs&) const = default;

  uint64_t windows = 0;
  uint64_t stagingBytes = 0;
  std::array<char, 32> name{};
};

struct ListedWindow {
  hcommWindow_t handle;
  std::shared_ptr<const transport::Window> mapped;
};

struct Kernel {
  // The launch of a rank that gave `args`.
  std::string describe(const CallArgs& args) const {
    return fmt::format("Kernel({}, {} blocks, {} windows, {} bytes of staging)",
                       quote({args.name.data(), strnlen(args.name.data(), args.name.size())}),
                       blocks, args.windows, args.stagingBytes);
  }

  std::string_view name;
  hcommKernelFn_t function;
  const void* arguments;
  int blocks = 1;
  bool checked = false;

  // The rest matters only with a communicator.
  Signature signature;
  CallArgs callArgs;
  std::span<const ListedWindow> windows;
  uint64_t stagingBytes = 0;
};

}  // namespace hcomm::vector
