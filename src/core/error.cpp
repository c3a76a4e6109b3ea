#include "core/error.h"

#include <new>
#include <system_error>

namespace hcomm {
namespace {

constexpr std::string_view kAborted = "the communicator was aborted";

}  // namespace

Error Error::aborted() noexcept { return literal(hcommInvalidUsage, kAborted.data()); }

Error::Error(hcommResult_t result, const std::string& message) : result_(result) {
  const auto text = std::make_shared<const std::string>(message);
  message_ = {text, text->c_str()};
}

Error Error::asPeersSeeIt(int rank) const { return asPeersSeeIt(fmt::format("rank {}", rank)); }

Error Error::asPeersSeeIt(std::string_view nameOfRank) const {
  if (what() == kAborted) {
    return {hcommRemoteError, fmt::format("{} aborted the communicator", nameOfRank)};
  }
  if (result_ == hcommInvalidUsage || result_ == hcommTimeout || result_ == hcommRemoteError) {
    return *this;
  }
  return {hcommRemoteError, fmt::format("{} failed: {}", nameOfRank, what())};
}

void failSystem(const std::string& attempt, int errorNumber) {
  fail(hcommSystemError, "cannot {}: {}", attempt, std::generic_category().message(errorNumber));
}

Error currentError() noexcept try {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::system_error& error) {
    return {hcommSystemError, error.what()};
  } catch (const std::exception& error) {
    return {hcommInternalError, error.what()};
  } catch (...) {
    return Error::literal(hcommInternalError, "an exception of unknown type");
  }
} catch (const std::bad_alloc&) {
  return Error::literal(hcommSystemError, "out of memory");
}

}  // namespace hcomm
