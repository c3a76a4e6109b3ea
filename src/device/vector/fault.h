// How a kernel's mistakes are raised and worded.
#pragma once

#include <string>
#include <utility>

#include "core/error.h"
#include "core/quote.h"
#include "hcomm/kernel/abi.h"

namespace hcomm::vector {

// Says only what is wrong. The block adds the kernel, its own number and the source line.
template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, Args... args) {
  fail(hcommInvalidUsage, format, std::move(args)...);
}

// For example `DataCopy at "add.cpp:12"`.
inline std::string describe(const hcommSite_t& site) {
  std::string operation = quote(site.operation != nullptr ? site.operation : "an operation");
  operation = operation.substr(1, operation.size() - 2);
  if (site.file == nullptr) return operation;
  return fmt::format("{} at {}", operation, quote(fmt::format("{}:{}", site.file, site.line)));
}

}  // namespace hcomm::vector
