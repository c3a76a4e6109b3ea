#include "plan/signature.h"

#include <fmt/core.h>

namespace hcomm {

std::string Signature::describe() const {
  const Traffic& traffic = trafficOf(collective());
  if (collective() == Collective::kKernel) {
    return root() != 0 ? fmt::format("Kernel({} blocks)", root())
                       : fmt::format("AllReduceAddRmsNorm(count {}, {})", count(), nameOf(type()));
  }
  if (traffic.bare) return std::string(traffic.name);
  if (traffic.batched) return fmt::format("{}({} exchanges)", traffic.name, count());

  std::string text = fmt::format("{}(", traffic.name);
  if (!traffic.irregular) text += fmt::format("count {}, ", count());
  text += nameOf(type());
  if (traffic.reduces) text += fmt::format(", {}", nameOf(op()));
  if (traffic.root != Root::kNone) text += fmt::format(", root {}", root());
  return text + ")";
}

}  // namespace hcomm
