#include "core/error.h"

#include <new>
#include <system_error>

namespace hcomm {

Error Error::asPeersSeeIt(int rank) const {
  if (result_ == hcommInvalidUsage || result_ == hcommTimeout || result_ == hcommRemoteError) {
    return *this;
  }
  return {hcommRemoteError, fmt::format("rank {} failed: {}", rank, what())};
}

void failSystem(const std::string& attempt, int errorNumber) {
  fail(hcommSystemError, "cannot {}: {}", attempt, std::generic_category().message(errorNumber));
}

Error currentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {hcommSystemError, "out of memory"};
  } catch (const std::system_error& error) {
    return {hcommSystemError, error.what()};
  } catch (const std::exception& error) {
    return {hcommInternalError, error.what()};
  } catch (...) {
    return {hcommInternalError, "an exception of unknown type"};
  }
}

}  // namespace hcomm
