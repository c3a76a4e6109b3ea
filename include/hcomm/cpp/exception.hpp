// Turns the results of the C calls into exceptions.
#ifndef HCOMM_CPP_EXCEPTION_HPP
#define HCOMM_CPP_EXCEPTION_HPP

#include <hcomm/hcomm.h>

#include <stdexcept>
#include <string>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

class Exception : public std::runtime_error {
 public:
  Exception(hcommResult_t result, const std::string& cause)
      : std::runtime_error(hcommGetErrorString(result) + (": " + cause)), result_(result) {}

  hcommResult_t result() const { return result_; }

 private:
  hcommResult_t result_;
};

// Throws unless a C call succeeded. With its communicator, the message also names the rank.
inline void check(hcommResult_t result, hcommComm_t comm = nullptr) {
  if (result == hcommSuccess) [[likely]] {
    return;
  }
  // hcommInvalidArgument is never sticky, so the communicator's error would be an earlier call's.
  throw Exception(result, hcommGetLastError(result == hcommInvalidArgument ? nullptr : comm));
}

}  // namespace v1
}  // namespace hcomm

#endif
