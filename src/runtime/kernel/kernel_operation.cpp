#include "runtime/kernel/kernel_operation.h"

#include "device/vector/launch.h"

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

}  // namespace

std::shared_ptr<device::Work> KernelOperation::launch(bool /*fromGraph*/) {
  if (!communicator) {
    return std::make_shared<OwningLaunch<vector::LoneLaunch>>(shared_from_this(), kernel);
  }
  return std::make_shared<OwningLaunch<vector::CollectiveLaunch>>(shared_from_this(),
                                                                  communicator->devComm(), kernel);
}

}  // namespace hcomm::runtime
