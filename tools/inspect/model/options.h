// The options of hcomm-inspect model, and the Workloads that they describe.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/costs.h"
#include "model/workload.h"

namespace hcomm::inspect {

// As typed, by name. They are spelt and refused as the library's settings are.
using TypedOptions = std::map<std::string, std::string, std::less<>>;

// Each function throws an Error for a value that it can't accept.
class ModelOptions {
 public:
  explicit ModelOptions(TypedOptions typed) : typed_(std::move(typed)) {}

  Collective collective();
  Cluster cluster();
  Costs costs();
  uint64_t linksListed() { return integer("--links", 1, 1, HCOMM_MAX_RANKS * HCOMM_MAX_RANKS); }

  std::optional<Algorithm> algorithm();
  Case ordinary(int ranks);
  DetourCase detour(int ranks);
  ops::AfdShape afd(int ranks);
  RoutedCase routed(const Cluster& cluster);

  // Refuses an option that none of those has asked for, since it would change nothing.
  void requireAllUsed();

 private:
  std::optional<Setting> find(std::string_view name);
  uint64_t integer(std::string_view name, uint64_t fallback, uint64_t least, uint64_t most);
  std::optional<size_t> keyword(std::string_view name, std::span<const std::string_view> keywords);
  void readCost(std::string_view name, double unit, double least, double& cost);
  uint64_t count() { return integer("--count", kMiB / 4, 0, Signature::kMaxCount); }
  uint64_t hidden() { return integer("--hidden", 7168, 1, kMiB); }
  uint64_t tokens() { return integer("--tokens", 128, 0, 64 * kKiB); }
  DataType type(DataType fallback);

  TypedOptions typed_;
  std::set<std::string_view> used_;
};

}  // namespace hcomm::inspect
