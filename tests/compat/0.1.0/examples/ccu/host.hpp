// What both of the tutorial's programs do on the host, before they can launch a kernel.
#pragma once

#include <hcomm/ccu.h>

#include <stdexcept>
#include <vector>

namespace tutorial {

// For either kind of result.
inline void check(int result) {
  if (result != 0) throw std::runtime_error(hcommGetLastError(nullptr));
}

// The frozen argument of both kernels.
struct Mesh {
  explicit Mesh(hcommComm_t comm, int tag = 0) {
    check(hcommCommUserRank(comm, &rank));
    check(hcommCommCount(comm, &ranks));
    channels.resize(ranks);
    // Each rank starts with its next neighbour, so that they don't all make for the same one.
    for (int step = 1; step < ranks; ++step) {
      const int peer = peers.emplace_back((rank + step) % ranks);
      check(hcommCcuChannelAcquire(comm, peer, tag, /*die=*/0, &channels[peer]));
    }
  }

  int rank = 0, ranks = 0;
  std::vector<int> peers;
  std::vector<hcommCcuChannel_t> channels;  // By rank.
};

// Counts what the kernel needs, takes that, and registers it. It lasts as long as `comm`.
inline hcommCcuKernel_t build(hcommComm_t comm, const char* name, hcommCcuKernelFn_t function,
                              const void* argument) {
  hcommCcuResDesc_t needs = HCOMM_CCU_RES_DESC_INITIALIZER;
  hcommCcuIns_t instance = nullptr;
  hcommCcuKernel_t kernel = nullptr;
  check(hcommCcuKernelQueryResReq(comm, function, argument, &needs));
  check(hcommCcuInsCreate(comm, &needs, 1, &instance));
  check(hcommCcuKernelRegisterStart(instance));
  check(hcommCcuKernelRegister(instance, name, function, argument, &kernel));
  check(hcommCcuKernelRegisterEnd(instance));
  return kernel;
}

// Memory as a kernel's arguments name it.
template <class T>
struct Memory {
  // Collective. In a window, so that the peers can reach it by address.
  static Memory inWindow(hcommComm_t comm, size_t count) {
    void* start = nullptr;
    hcommWindow_t window = nullptr;
    check(hcommMemAlloc(&start, count * sizeof(T)));
    check(hcommCommWindowRegister(comm, start, count * sizeof(T), &window, HCOMM_WIN_DEFAULT));
    return {comm, static_cast<T*>(start), count};
  }

  Memory(hcommComm_t comm, T* start, size_t count)
      : data(start), address(reinterpret_cast<uintptr_t>(start)) {
    check(hcommCcuGetMemToken(comm, start, count * sizeof(T), &token));
  }

  T* data;
  uint64_t address;
  uint64_t token = 0;
};

}  // namespace tutorial
