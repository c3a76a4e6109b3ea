// A collective on a stream.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "api/communicator.h"

namespace hcomm::api {

class QueuedCall final : public device::Work {
 public:
  // Both are for the issuing thread. The call takes its place in the communicator's order at once,
  // and may be on its stream before submit() rings its doorbells.
  QueuedCall(std::shared_ptr<Communicator> communicator, const Call& call, Counters& issuing);
  void submit();

  std::optional<transport::Stall> advance(bool inspect) override;

 private:
  std::optional<transport::Stall> advanceInTurn(bool inspect);

  const std::shared_ptr<Communicator> communicator_;
  device::Lane& lane_;
  std::vector<uint64_t> table_;
  Call call_;
  Prepared prepared_;
  const uint64_t ticket_;
  device::Backlog submitted_;
  std::optional<device::Backlog> restarted_;
  Route route_;
};

}  // namespace hcomm::api
