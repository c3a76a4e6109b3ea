// C entry point: launching a user's kernel.
#include <cstring>

#include "api/boundary.h"
#include "api/kernel/kernel_operation.h"
#include "api/streams/issue.h"
#include "api/window.h"
#include "core/quote.h"
#include "core/sized_struct.h"
#include "device/vector/core.h"

using namespace hcomm;
using namespace hcomm::api;

namespace {

constexpr SizedStruct<hcommKernel_t> kKernelStruct{80, HCOMM_KERNEL_INITIALIZER,
                                                   "HCOMM_KERNEL_INITIALIZER"};

std::string describeUserKernel(Signature signature, const vector::Particulars& particulars) {
  const auto& [numbers, name] = particulars;
  return fmt::format("Kernel({}, {} blocks, {} windows, {} bytes of staging)",
                     quote({name.data(), strnlen(name.data(), name.size())}), signature.root(),
                     numbers[0], numbers[1]);
}

bool areAllLaunchesChecked() {
  const auto setting = Setting::fromEnvironment("HCOMM_KERNEL_CHECK");
  return setting && setting->asInteger(0, 1) == 1;
}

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

class UserKernel final : public KernelOperation {
 public:
  explicit UserKernel(const hcommKernel_t& given)
      : KernelOperation(given.comm != nullptr ? Communicators::share(given.comm) : nullptr),
        name_(given.name),
        arguments_(ceilDiv(given.argumentBytes, sizeof(std::max_align_t))) {
    if (!arguments_.empty()) std::memcpy(arguments_.data(), given.arguments, given.argumentBytes);
    kernel = {name_, given.function, arguments_.data(), given.blocks,
              areAllLaunchesChecked() || given.flags == HCOMM_KERNEL_CHECKED};
    if (communicator) makeCollective(given);
  }

  std::shared_ptr<Operation> rebound(const Rebinder& /*rebinder*/) override {
    fail(hcommInvalidArgument,
         "the graph holds kernel {}, whose buffers only the kernel knows; capture it again instead",
         quote(name_));
  }

 private:
  void makeCollective(const hcommKernel_t& given) {
    communicator->requireOneHost("a kernel with a communicator");
    const uint64_t stageBytes = communicator->lane().segment->layout().stageBytes();
    if (given.stagingBytes > stageBytes) {
      fail(hcommInvalidArgument, "stagingBytes is {}, but HCOMM_BUFFSIZE gives a call only {}",
           given.stagingBytes, stageBytes);
    }
    for (const hcommWindow_t handle : std::span(given.windows, given.windowCount)) {
      const std::shared_ptr<const Window> window = Windows::share(handle);
      window->requireOwner(given.comm);
      windows_.push_back({handle, window->reach(0, 0, 0).window});
    }
    communicator->lane().health.require();
    kernel.signature = {Collective::kKernel, 0, DataType::kUint8, ReduceOp::kSum, given.blocks};
    kernel.particulars.numbers = {given.windowCount, given.stagingBytes};
    name_.copy(kernel.particulars.name.data(), kernel.particulars.name.size());
    kernel.describe = describeUserKernel;
    kernel.windows = windows_;
    kernel.stagingBytes = given.stagingBytes;
  }

  const std::string name_;
  std::vector<std::max_align_t> arguments_;
  std::vector<vector::ListedWindow> windows_;
};

}  // namespace

hcommResult_t hcommKernelLaunch(const hcommKernel_t* kernel, hcommStream_t stream) {
  return guarded(__func__, [&] {
    const hcommKernel_t given = kKernelStruct.read(&required(kernel, "kernel"), "the kernel");
    checkKernel(given);
    if (vector::Core::current() != nullptr) fail(hcommInvalidUsage, "a kernel cannot launch one");
    if (given.comm == nullptr) return issueUngrouped(std::make_shared<UserKernel>(given), stream);
    communicating(given.comm, [&] { issue(std::make_shared<UserKernel>(given), stream); });
  });
}
