// A CCU instance: the resources that it has reserved, and the kernels that are registered on them.
// Kernels are registered in rounds, and a round that fails is discarded whole.
#pragma once

#include "runtime/ccu/kernel.h"

namespace hcomm::runtime {

// The caller holds its handle, or has removed the handle.
class CcuInstance {
 public:
  // For die 0, for die 1, and for either.
  using Needs = std::array<std::optional<ccu::Amounts>, ccu::kDies + 1>;

  CcuInstance(std::shared_ptr<Communicator> communicator, const Needs& needs);

  // For any thread.
  const std::shared_ptr<Communicator>& communicator() const { return communicator_; }

  void startRound();
  hcommCcuKernel_t add(const char* name, hcommCcuKernelFn_t function, const void* argument);
  void endRound();
  void discardRound();

  // Frees the kernels' handles, and waits for their launches unless the communicator has failed.
  void close();

 private:
  // Kernels are freed only with their round or with the instance, so `left` stays contiguous.
  struct Share {
    std::shared_ptr<const ccu::Grant> grant;
    ccu::Runs left;
    ccu::Runs beforeRound{};
  };

  void requireRound() const;
  Share& shareFor(const CcuDraft& draft);

  const std::shared_ptr<Communicator> communicator_;
  std::vector<Share> shares_;  // The one that was for either die comes last.
  bool hasShareForEither_;
  std::vector<hcommCcuKernel_t> kernels_;
  std::optional<size_t> firstOfRound_;  // While one is open.
};

}  // namespace hcomm::runtime
