// The forms in which a dispatch can send a row, and where a quantised row keeps its scales.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/units.h"

namespace hcomm {

enum class Quantisation : uint8_t { kNone, kInt8, kFloat8e4m3 };

inline constexpr std::array kQuantisationNames =
    std::to_array<std::string_view>({"none", "int8", "float8e4m3"});

// One byte for each channel, and then a float32 scale for each group of channels.
struct QuantisedRow {
  constexpr uint64_t groupChannels() const { return form == Quantisation::kInt8 ? channels : 128; }
  constexpr uint64_t scalesOffset() const { return roundUp(channels, sizeof(float)); }
  constexpr uint64_t scalesBytes() const {
    return ceilDiv(channels, groupChannels()) * sizeof(float);
  }
  constexpr uint64_t bytes() const { return scalesOffset() + scalesBytes(); }

  Quantisation form;
  uint64_t channels;
};

}  // namespace hcomm
