// What each rank tells the others at the start of a dispatch or a combine. `common` must agree.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "core/data_type.h"
#include "core/quantisation.h"

namespace hcomm::runtime {

struct DispatchCallArgs {
  struct Common {
    bool operator==(const Common&) const = default;

    std::string describe() const {
      return fmt::format("Dispatch({} experts, hidden {}, top-{}, {}, quantisation {})", experts,
                         hidden, topk, nameOf(static_cast<DataType>(type)),
                         kQuantisationNames.at(quantisation));
    }

    uint32_t experts, hidden;
    uint32_t topk;
    uint16_t type, quantisation;
  };

  Common common;
  uint64_t tokens, capacity;
};

struct CombineCallArgs {
  struct Common {
    bool operator==(const Common&) const = default;

    std::string describe() const {
      return fmt::format("Combine(hidden {}, {}, the routing of call #{})", hidden,
                         nameOf(static_cast<DataType>(type)), dispatch);
    }

    uint64_t dispatch;
    uint32_t hidden, type;
  };

  Common common;
  uint64_t rows;
};

}  // namespace hcomm::runtime
