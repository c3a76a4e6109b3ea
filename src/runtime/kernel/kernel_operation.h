// A kernel that runs later: on a stream, in a group or in a graph.
#pragma once

#include "device/vector/kernel.h"
#include "runtime/communicator.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

// A subclass owns what the Kernel points to, and says how its buffers are rebound.
class KernelOperation : public Operation {
 public:
  void listCommunicators(std::vector<hcommComm_t>& list) const final;
  void noteDropped() const noexcept final;
  std::shared_ptr<device::Work> launch(bool fromGraph) final;

 protected:
  explicit KernelOperation(std::shared_ptr<Communicator> owner) : communicator(std::move(owner)) {}

  const std::shared_ptr<Communicator> communicator;  // May be null.
  vector::Kernel kernel{};
};

}  // namespace hcomm::runtime
