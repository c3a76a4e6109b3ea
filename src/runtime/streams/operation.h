// A call that has been checked but not started, so that a stream, a group or a graph can take it.
#pragma once

#include <memory>
#include <vector>

#include "device/work.h"
#include "runtime/rebinder.h"

namespace hcomm::runtime {

class Operation;
using Operations = std::vector<std::shared_ptr<Operation>>;

// The caller of launch() and rebound() holds the handle of each communicator that it lists.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  virtual ~Operation() = default;

  virtual void listCommunicators(std::vector<hcommComm_t>& /*list*/) const {}

  // Memory ran out before it could be launched. It fails every communicator that it involves.
  virtual void noteDropped() const noexcept {}

  // Gives it its place in its communicator's order, so the work must be run.
  virtual std::shared_ptr<device::Work> launch(bool fromGraph) = 0;

  // Itself, or a copy with other buffers. Work that is already launched is not affected.
  virtual std::shared_ptr<Operation> rebound(const Rebinder& /*rebinder*/) {
    return shared_from_this();
  }

  // While a graph is captured: takes on the operation that follows it, if it can.
  virtual bool absorb(const Operation& /*next*/) { return false; }
};

std::shared_ptr<Operation> inSequence(Operations parts);
std::shared_ptr<Operation> inParallel(Operations parts);

}  // namespace hcomm::runtime
