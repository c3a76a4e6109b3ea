#include "plan/signature.h"

#include <fmt/core.h>

namespace hcomm {

std::string Signature::describe() const {
  const CollectiveTraits& traits = traitsOf(collective());
  if (collective() == Collective::kKernel) {
    return root() != 0 ? fmt::format("Kernel({} blocks)", root())
                       : fmt::format("AllReduceAddRmsNorm(count {}, {})", count(), nameOf(type()));
  }
  if (traits.bare) return std::string(traits.name);
  if (traits.batched) return fmt::format("{}({} exchanges)", traits.name, count());

  std::string text = fmt::format("{}(", traits.name);
  if (!traits.irregular) text += fmt::format("count {}, ", count());
  text += nameOf(type());
  if (traits.reduces) text += fmt::format(", {}", nameOf(op()));
  if (traits.root != Root::kNone) text += fmt::format(", root {}", root());
  return text + ")";
}

}  // namespace hcomm
