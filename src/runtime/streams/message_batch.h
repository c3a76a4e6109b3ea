// The blocking sends and receives of a group that holds nothing else, such as a halo exchange.
#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>

#include "runtime/communicator.h"
#include "runtime/streams/operation.h"

namespace hcomm::runtime {

// They need no Operations, and so a few need no allocation. All are of one communicator.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a small_vector allocates nothing.
class MessageBatch {
 public:
  // One that has been moved from is empty too.
  bool empty() const { return communicator_ == nullptr; }
  bool accepts(hcommComm_t comm) const {
    return empty() || (comm == communicator_->handle() && messages_.size() < kMostMessages);
  }
  void add(const Message& message, hcommComm_t comm);

  // Returns once all have finished. The batch is empty, and can be used again, before this thread
  // runs any other work.
  void run();

  // For a group that turns out to hold more.
  Operations asOperations() const;

 private:
  // Each pass looks at all of them, whereas it skips Operations that are parked.
  static constexpr size_t kMostMessages = 2 * size_t{HCOMM_MAX_RANKS};

  std::shared_ptr<Communicator> communicator_;
  // The sends come first, so that none is held up by a receive's wait.
  boost::container::small_vector<Message, 4> messages_;
};

}  // namespace hcomm::runtime
