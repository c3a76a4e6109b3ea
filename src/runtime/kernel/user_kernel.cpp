#include "runtime/kernel/user_kernel.h"

#include <cstring>

#include "core/quote.h"
#include "device/vector/launch.h"
#include "runtime/communicator.h"
#include "runtime/objects.h"
#include "runtime/window.h"

namespace hcomm::runtime {
namespace {

// Keeps the Kernel and the communicator alive, until after the launch has been destroyed.
template <class Launch>
class OwningLaunch final : public device::Work {
 public:
  template <class... Arguments>
  explicit OwningLaunch(std::shared_ptr<const Operation> owner, Arguments&... arguments)
      : owner_(std::move(owner)), launch_(arguments...) {}

  std::optional<transport::WaitReason> advance(const device::Drive& drive) override {
    return launch_.advance(drive);
  }

 private:
  const std::shared_ptr<const Operation> owner_;
  Launch launch_;
};

bool areAllLaunchesChecked() {
  const auto setting = Setting::fromEnvironment("HCOMM_KERNEL_CHECK");
  return setting && setting->asInteger(0, 1) == 1;
}

class UserKernel final : public Operation {
 public:
  explicit UserKernel(const hcommKernel_t& given)
      : Operation(given.comm != nullptr ? Communicators::share(given.comm) : nullptr),
        name_(given.name),
        arguments_(ceilDiv(given.argumentBytes, sizeof(std::max_align_t))) {
    if (!arguments_.empty()) std::memcpy(arguments_.data(), given.arguments, given.argumentBytes);
    kernel_ = {name_, given.function, arguments_.data(), given.blocks,
               areAllLaunchesChecked() || given.flags == HCOMM_KERNEL_CHECKED};
    if (communicator) makeCollective(given);
  }

  std::shared_ptr<device::Work> launch(bool /*fromGraph*/) override {
    if (!communicator) {
      return std::make_shared<OwningLaunch<vector::LoneLaunch>>(shared_from_this(), kernel_);
    }
    return std::make_shared<OwningLaunch<vector::CollectiveLaunch>>(
        shared_from_this(), communicator->devComm(), kernel_);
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
    kernel_.signature = {Collective::kKernel, 0, DataType::kUint8, ReduceOp::kSum, given.blocks};
    kernel_.callArgs = {given.windowCount, given.stagingBytes};
    name_.copy(kernel_.callArgs.name.data(), kernel_.callArgs.name.size());
    kernel_.windows = windows_;
    kernel_.stagingBytes = given.stagingBytes;
  }

  const std::string name_;
  std::vector<std::max_align_t> arguments_;
  std::vector<vector::ListedWindow> windows_;
  vector::Kernel kernel_{};
};

}  // namespace

std::shared_ptr<Operation> userKernelOperation(const hcommKernel_t& given) {
  return std::make_shared<UserKernel>(given);
}

}  // namespace hcomm::runtime
