// A launch of a user's vector-core kernel.
#include <cstring>

#include "core/quote.h"
#include "runtime/kernel/kernel_operation.h"
#include "runtime/objects.h"
#include "runtime/window.h"

namespace hcomm::runtime {
namespace {

std::string describeUserKernel(Signature signature, const vector::CallArgs& callArgs) {
  const auto& [numbers, name] = callArgs;
  return fmt::format("Kernel({}, {} blocks, {} windows, {} bytes of staging)",
                     quote({name.data(), strnlen(name.data(), name.size())}), signature.root(),
                     numbers[0], numbers[1]);
}

bool areAllLaunchesChecked() {
  const auto setting = Setting::fromEnvironment("HCOMM_KERNEL_CHECK");
  return setting && setting->asInteger(0, 1) == 1;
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
    const uint64_t stageBytes = communicator->devComm().segment->layout().stageBytes();
    if (given.stagingBytes > stageBytes) {
      fail(hcommInvalidArgument, "stagingBytes is {}, but HCOMM_BUFFSIZE gives a call only {}",
           given.stagingBytes, stageBytes);
    }
    for (const hcommWindow_t handle : std::span(given.windows, given.windowCount)) {
      const std::shared_ptr<const Window> window = Windows::share(handle);
      window->requireOwner(given.comm);
      windows_.push_back({handle, window->reach(0, 0, 0).window});
    }
    communicator->devComm().errorState.require();
    kernel.signature = {Collective::kKernel, 0, DataType::kUint8, ReduceOp::kSum, given.blocks};
    kernel.callArgs.numbers = {given.windowCount, given.stagingBytes};
    name_.copy(kernel.callArgs.name.data(), kernel.callArgs.name.size());
    kernel.describe = describeUserKernel;
    kernel.windows = windows_;
    kernel.stagingBytes = given.stagingBytes;
  }

  const std::string name_;
  std::vector<std::max_align_t> arguments_;
  std::vector<vector::ListedWindow> windows_;
};

}  // namespace

std::shared_ptr<Operation> userKernelOperation(const hcommKernel_t& given) {
  return std::make_shared<UserKernel>(given);
}

}  // namespace hcomm::runtime
