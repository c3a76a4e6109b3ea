// hcomm's handles as owning types, and its results as exceptions.
#pragma once

#include <hcomm/hcomm.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace hcomm::bench {

inline void require(hcommResult_t result, hcommComm_t comm = nullptr) {
  if (result != hcommSuccess) [[unlikely]] {
    throw std::runtime_error(std::string(hcommGetErrorString(result)) + ": " +
                             hcommGetLastError(comm));
  }
}

using Communicator = std::unique_ptr<hcommComm, decltype(&hcommCommDestroy)>;
using Stream = std::unique_ptr<hcommStream, decltype(&hcommStreamDestroy)>;

// Collective: joins the ranks that the launcher started.
inline Communicator joinRanks(const std::string& engine) {
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = engine.c_str();
  hcommComm_t comm = nullptr;
  require(hcommCommInitFromEnvConfig(&comm, &config));
  return {comm, hcommCommDestroy};
}

inline Stream createStream() {
  hcommStream_t stream = nullptr;
  require(hcommStreamCreate(&stream));
  return {stream, hcommStreamDestroy};
}

}  // namespace hcomm::bench
