// C entry points for a block: its position, its waits, and its access to other ranks.
#include "api/kernel/boundary.h"
#include "runtime/call.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;
using vector::Core;
using vector::fault;
using vector::Pause;

namespace {

const vector::Peers& peersOf(const Core& core) {
  if (core.grid().peers() == nullptr) fault("the launch has no communicator");
  return *core.grid().peers();
}

transport::Flag& flagIn(hcommTensor_t tensor) {
  std::byte* const word = elementsOf(tensor, 1, sizeof(transport::Flag), "flag tensor").data();
  if (toWord(word) % alignof(transport::Flag) != 0) fault("the flag is not aligned");
  return *reinterpret_cast<transport::Flag*>(word);
}

uint64_t withMagic(const Core& core, uint32_t value) {
  if (value == 0) fault("a signal's value is at least 1");
  return uint64_t{core.grid().magic()} << 32 | value;
}

}  // namespace

hcommResult_t hcommKernelGetPlace(hcommKernelPlace_t* place) {
  static constexpr hcommSite_t kSite{"GetBlockIdx"};
  return inBlock(__func__, &kSite, [&](Core& core) {
    const vector::Peers* const peers = core.grid().peers();
    required(place, "place") = {core.block(), core.grid().kernel().blocks,
                                peers != nullptr ? peers->rank() : 0,
                                peers != nullptr ? peers->ranks() : 1};
  });
}

hcommResult_t hcommKernelFail(const char* reason, const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& /*core*/) { fault("{}", quote(&required(reason, "reason"))); });
}

hcommResult_t hcommKernelSyncAll(const hcommSite_t* site) {
  return inBlock(__func__, site, [](Core& core) { core.wait({Pause::Reason::kForBlocks}); });
}

hcommResult_t hcommKernelSyncRanks(const hcommSite_t* site) {
  return inBlock(__func__, site, [](Core& core) {
    vector::Peers* const peers = core.grid().peers();
    if (peers == nullptr) return core.wait({Pause::Reason::kForBlocks});
    core.fenceStreamedStores();
    try {
      if (peers->passBarrierAtOnce()) return;
    } catch (const Error& error) {
      throw core.grid().stop(error);  // The error concerns the ranks, so it names no source line.
    }
    core.wait({Pause::Reason::kForRanks});
  });
}

hcommResult_t hcommKernelGetWindow(hcommWindow_t window, int peer, hcommTensor_t* part,
                                   const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const vector::Peers& peers = peersOf(core);
    required(part, "part") = peers.partOf(window, checkedRank(peer, peers.ranks(), "peer"));
  });
}

hcommResult_t hcommKernelGetStaging(int peer, hcommTensor_t* staging, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const vector::Peers& peers = peersOf(core);
    if (checkedRank(peer, peers.ranks(), "peer") != peers.rank() && !peers.hasPassedBarrier()) {
      fault("another rank's staging is ready only after a SyncRanks");
    }
    required(staging, "staging") = peers.stagingOf(peer);
  });
}

hcommResult_t hcommKernelSignal(hcommTensor_t flag, uint32_t value, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    core.fenceStreamedStores();
    // Publishes what the block has written to whoever waits for the flag.
    flagIn(flag).store(withMagic(core, value), std::memory_order_release);
    if (const vector::Peers* const peers = core.grid().peers()) peers->wake();
  });
}

hcommResult_t hcommKernelWaitSignal(hcommTensor_t flag, uint32_t value, int peer,
                                    const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const vector::Peers* const peers = core.grid().peers();
    checkedRank(peer, peers != nullptr ? peers->ranks() : 1, "peer");
    if (peers != nullptr && peer != peers->rank() && !peers->hasPassedBarrier()) {
      fault("another rank can signal only in a window that the launch lists, or after a SyncRanks");
    }
    Pause pause{Pause::Reason::kForFlag, &flagIn(flag), withMagic(core, value), 0, peer};
    if (!pause.hasSignal()) core.wait(pause);
  });
}
