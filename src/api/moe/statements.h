// What each rank tells the others at the start of a dispatch or a combine. The terms must agree.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "core/data_type.h"
#include "core/quantisation.h"

namespace hcomm::api {

struct DispatchStatement {
  struct Terms {
    bool operator==(const Terms&) const = default;

    uint32_t experts, hidden;
    uint32_t topk;
    uint16_t type, quantisation;
  };

  std::string describe() const {
    return fmt::format("Dispatch({} experts, hidden {}, top-{}, {}, quantisation {})",
                       terms.experts, terms.hidden, terms.topk,
                       nameOf(static_cast<DataType>(terms.type)),
                       kQuantisationNames.at(terms.quantisation));
  }

  Terms terms;
  uint64_t tokens, capacity;
};

struct CombineStatement {
  struct Terms {
    bool operator==(const Terms&) const = default;

    uint64_t dispatch;
    uint32_t hidden, type;
  };

  std::string describe() const {
    return fmt::format("Combine(hidden {}, {}, the routing of call #{})", terms.hidden,
                       nameOf(static_cast<DataType>(terms.type)), terms.dispatch);
  }

  Terms terms;
  uint64_t rows;
};

}  // namespace hcomm::api
