// The CCU's two kinds of error. From a built-in kernel, either is a fault in hcomm.
#pragma once

#include "core/error.h"
#include "hcomm/ccu.h"

namespace hcomm::ccu {

// Something was asked that cannot be done, and nothing has run.
class Refusal : public Error {
 public:
  Refusal(hcommCcuResult_t code, const std::string& message)
      : Error(hcommInternalError, message), code_(code) {}

  hcommCcuResult_t code() const { return code_; }

 private:
  hcommCcuResult_t code_;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(hcommCcuResult_t code,
                                                   fmt::format_string<Args...> format,
                                                   Args... args) {
  throw Refusal(code, fmt::vformat(format, fmt::make_format_args(args...)));
}

// A running kernel did what the hardware leaves undefined.
class Fault : public Error {
 public:
  explicit Fault(const std::string& message) : Error(hcommInternalError, message) {}
};

}  // namespace hcomm::ccu
