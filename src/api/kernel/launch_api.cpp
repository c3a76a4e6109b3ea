// C entry point: launching a user's kernel.
#include "api/boundary.h"
#include "core/sized_struct.h"
#include "device/vector/core.h"
#include "runtime/call.h"
#include "runtime/kernel/user_kernel.h"
#include "runtime/streams/issue.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

namespace {

constexpr SizedStruct<hcommKernel_t> kKernelStruct{80, HCOMM_KERNEL_INITIALIZER,
                                                   "HCOMM_KERNEL_INITIALIZER"};

void checkKernel(const hcommKernel_t& given) {
  required(given.name, "the kernel's name");
  required(given.function, "the kernel's function");
  checkedBuffer(given.arguments, checkedCount(given.argumentBytes, "argumentBytes"),
                DataType::kUint8, "arguments");
  if (given.windowCount != 0) required(given.windows, "windows");
  checkedRange(given.blocks, 1, HCOMM_KERNEL_MAX_BLOCKS, "blocks");
  if ((given.flags & ~HCOMM_KERNEL_CHECKED) != 0) {
    fail(hcommInvalidArgument, "flags is {}, and must be 0 or HCOMM_KERNEL_CHECKED", given.flags);
  }
  if (given.comm == nullptr && (given.windowCount != 0 || given.stagingBytes != 0)) {
    fail(hcommInvalidArgument, "windows and staging need a communicator");
  }
}

}  // namespace

hcommResult_t hcommKernelLaunch(const hcommKernel_t* kernel, hcommStream_t stream) {
  return guarded(__func__, [&] {
    const hcommKernel_t given = kKernelStruct.read(&required(kernel, "kernel"), "the kernel");
    checkKernel(given);
    if (vector::Core::current() != nullptr) fail(hcommInvalidUsage, "a kernel cannot launch one");
    if (given.comm == nullptr) return issueUngrouped(userKernelOperation(given), stream);
    failCommOnOom(given.comm, [&] { issue(userKernelOperation(given), stream); });
  });
}
