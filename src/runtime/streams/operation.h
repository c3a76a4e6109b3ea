// A call that has been checked but not started, so that a stream, a group or a graph can take it.
#pragma once

#include <memory>
#include <vector>

#include "device/work.h"
#include "runtime/rebinder.h"

namespace hcomm::runtime {

class Communicator;
class Operation;
using Operations = std::vector<std::shared_ptr<Operation>>;

// The caller of launch() and rebound() holds the handle of each communicator that it lists.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  explicit Operation(std::shared_ptr<Communicator> owner = {}) : communicator(std::move(owner)) {}
  virtual ~Operation() = default;

  virtual void listCommunicators(std::vector<hcommComm_t>& list) const;

  // Fails every communicator that it involves, because memory ran out before it was launched.
  virtual void noteDropped() const noexcept;

  // Enters the call in its communicator's call order, so the caller must run the returned work.
  virtual std::shared_ptr<device::Work> launch(bool fromGraph) = 0;

  // Returns itself, or a copy with other buffers. Work that is already launched is not affected.
  virtual std::shared_ptr<Operation> rebound(const Rebinder& /*rebinder*/) {
    return shared_from_this();
  }

  // During graph capture: merges the next operation into this one, and returns whether it could.
  virtual bool absorb(const Operation& /*next*/) { return false; }

  const std::shared_ptr<Communicator> communicator;  // Null in a local or composite operation.
};

std::shared_ptr<Operation> inSequence(Operations parts);
std::shared_ptr<Operation> inParallel(Operations parts);

}  // namespace hcomm::runtime
