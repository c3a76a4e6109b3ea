// The kinds of resource on a CCU die, and how many of each it has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hcomm::ccu {

enum class Resource : uint8_t {
  kInstruction,
  kVariable,
  kAddress,
  kEvent,
  kBuffer,
  kLoopEngine,
  kMission,
  kCounter,
  kChannel,
};

inline constexpr std::array kResourceNames =
    std::to_array<std::string_view>({"instruction", "variable", "address", "event", "buffer",
                                     "loop", "mission", "counter", "channel"});

template <class T>
struct PerResource : std::array<T, kResourceNames.size()> {
  constexpr T& operator()(Resource kind) { return (*this)[static_cast<size_t>(kind)]; }
  constexpr const T& operator()(Resource kind) const { return (*this)[static_cast<size_t>(kind)]; }
};

using Amounts = PerResource<uint32_t>;

inline constexpr int kDies = 2;
inline constexpr Amounts kPerDie{{32768, 3072, 3072, 1024, 1536, 200, 16, 4, 128}};
inline constexpr Amounts kGrantedIn{{1, 16, 16, 16, 128, 16, 2, 1, 1}};

}  // namespace hcomm::ccu
