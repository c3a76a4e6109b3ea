#include "settings.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace hcomm::mpi {
namespace {

std::optional<double> secondsIn(const char* variable, double byDefault) {
  const std::string text = settingOf(variable);
  if (text.empty()) return byDefault;
  const char* const last = text.data() + text.size();
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data() + text.starts_with('+'), last, seconds);
  if (error != std::errc() || end != last || !std::isfinite(seconds) || seconds < 0) {
    return std::nullopt;
  }
  return seconds;
}

}  // namespace

std::string settingOf(const char* variable) {
  constexpr const char* kSpaces = " \t\n\v\f\r";
  const char* const given = std::getenv(variable);
  std::string text = given == nullptr ? "" : given;
  text.erase(text.find_last_not_of(kSpaces) + 1);
  return text.erase(0, text.find_first_not_of(kSpaces));
}

// The default is MPI's: no limit.
std::optional<double> timeoutSeconds() { return secondsIn("HCOMM_TIMEOUT", 0); }

// Ranks that are further apart than the default have little to gain from a faster small call.
std::optional<double> maxWaitSeconds() { return secondsIn("HCOMM_MPI_MAX_WAIT", 20e-6); }

}  // namespace hcomm::mpi
