// A reduction operator that multiplies this rank's input by a scalar before the sum.
#ifndef HCOMM_CPP_PRE_MUL_SUM_HPP
#define HCOMM_CPP_PRE_MUL_SUM_HPP

#include <functional>
#include <hcomm/cpp/buffer.hpp>
#include <hcomm/cpp/handle.hpp>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

class PreMulSum : public detail::Handle<hcommRedOp_t> {
 public:
  template <Element T>
  PreMulSum(hcommComm_t comm, T scalar)
      : PreMulSum(comm, &scalar, kDataTypeOf<T>, hcommScalarHostImmediate) {}

  // With std::cref(scalar), it is read each time that a call runs.
  template <Element T>
  PreMulSum(hcommComm_t comm, std::reference_wrapper<const T> scalar)
      : PreMulSum(comm, &scalar.get(), kDataTypeOf<T>, hcommScalarDevice) {}

  // For a type that is known only at run time.
  PreMulSum(hcommComm_t comm, const void* scalar, hcommDataType_t type,
            hcommScalarResidence_t residence) {
    const auto destroy = [comm](hcommRedOp_t raw) { hcommRedOpDestroy(raw, comm); };
    check(hcommRedOpCreatePreMulSum(acquire(destroy), scalar, type, residence, comm), comm);
  }
};

}  // namespace v1
}  // namespace hcomm

#endif
