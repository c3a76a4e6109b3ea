// A call that holds its communicator's turn for one or more launches, each prepared when the one
// before has finished. So it can depend on what earlier work wrote, and on what the peers sent.
#pragma once

#include "device/work.h"
#include "runtime/communicator.h"
#include "runtime/moe/moe_context.h"

namespace hcomm::runtime {

class MultiLaunchCall : public device::Work {
 public:
  static constexpr bool kTakesTurn = true;

  std::optional<transport::WaitReason> advance(const device::Drive& drive) final;

 protected:
  // The caller holds the communicator's handle.
  MultiLaunchCall(std::shared_ptr<Communicator> communicator, Signature signature);

  // Begins the next launch, or returns false at the end of the call. It may throw InvalidArgument
  // only where every rank does, since that ends the call and leaves the communicator usable.
  virtual bool beginNext() = 0;

  void begin(plan::Launch launch);
  // An AllGather under this call's name.
  void beginGather(Bytes own, void* all);

  Communicator& communicator() const { return *communicator_; }
  MoeContext& moe() const { return moe_; }
  Signature signature() const { return call_.signature; }
  Membership self() const { return communicator_->self(); }

 private:
  std::optional<transport::WaitReason> runLaunches(bool inspect);
  std::optional<transport::WaitReason> advanceLaunch(bool inspect);
  void begin(engines::Engine& engine, plan::Launch launch);

  const std::shared_ptr<Communicator> communicator_;
  device::DeviceComm& devComm_;
  MoeContext& moe_;
  const Call call_;  // Only its signature.
  Call gather_;      // The latest AllGather, which is the only kind of launch that can restart.
  device::CallOrder::Ticket ticket_;
  int launches_ = 0;
  bool paired_ = false;
  std::optional<Error> refusal_;
};

}  // namespace hcomm::runtime
