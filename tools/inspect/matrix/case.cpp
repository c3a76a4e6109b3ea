#include "matrix/case.h"

#include <fmt/core.h>

#include <array>

namespace hcomm::inspect {

std::string Case::describe() const {
  constexpr auto kPartsNames =
      std::to_array<std::string_view>({"even", "uneven", "sparse", "lopsided", "scattered"});
  const CollectiveTraits& kind = traits();
  std::string text =
      fmt::format("{} by {}, count {}, {}", kind.name, nameOf(algorithm), count, nameOf(type));
  if (kind.reduces) text += fmt::format(", {}", nameOf(op));
  if (kind.root != Root::kNone) text += fmt::format(", root {}", root);
  if (kind.irregular) text += fmt::format(", {} parts", kPartsNames.at(static_cast<size_t>(parts)));
  if (kind.batched) text += fmt::format(", {} exchanges", exchanges);
  if (inPlace) text += ", in place";
  if (streamed) text += ", streamed";
  return text;
}

}  // namespace hcomm::inspect
