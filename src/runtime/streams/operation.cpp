#include "runtime/streams/operation.h"

#include "runtime/communicator.h"

namespace hcomm::runtime {
namespace {

class Composite final : public Operation {
 public:
  using Compose = std::shared_ptr<device::Work> (*)(device::Works);

  Composite(Operations parts, Compose compose) : parts_(std::move(parts)), compose_(compose) {}

  void listCommunicators(std::vector<hcommComm_t>& list) const override {
    for (const auto& part : parts_) part->listCommunicators(list);
  }

  void noteDropped() const noexcept override {
    for (const auto& part : parts_) part->noteDropped();
  }

  std::shared_ptr<device::Work> launch(bool fromGraph) override {
    device::Works works;
    works.reserve(parts_.size());
    for (const auto& part : parts_) works.push_back(part->launch(fromGraph));
    return compose_(std::move(works));
  }

  std::shared_ptr<Operation> rebound(const Rebinder& rebinder) override {
    Operations parts = parts_;
    for (auto& part : parts) part = part->rebound(rebinder);
    return std::make_shared<Composite>(std::move(parts), compose_);
  }

 private:
  const Operations parts_;
  const Compose compose_;
};

}  // namespace

void Operation::listCommunicators(std::vector<hcommComm_t>& list) const {
  if (communicator) list.push_back(communicator->handle());
}

void Operation::noteDropped() const noexcept {
  if (communicator) communicator->devComm().errorState.noteDroppedCall();
}

std::shared_ptr<Operation> inSequence(Operations parts) {
  return std::make_shared<Composite>(std::move(parts), device::inSequence);
}

std::shared_ptr<Operation> inParallel(Operations parts) {
  return std::make_shared<Composite>(std::move(parts), device::inParallel);
}

}  // namespace hcomm::runtime
