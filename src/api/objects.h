// The object behind each kind of handle.
#pragma once

#include "api/handles.h"
#include "hcomm/hcomm.h"

namespace hcomm::device {
class Stream;
}

namespace hcomm::api {

class Communicator;

struct Window {
  std::weak_ptr<Communicator> communicator;
  size_t number;
};

template <>
struct HandleTraits<hcommComm_t> {
  using Object = Communicator;
  static constexpr const char* kName = "communicator";
  static constexpr uint64_t kTag = 1;
};

template <>
struct HandleTraits<hcommStream_t> {
  using Object = device::Stream;
  static constexpr const char* kName = "stream";
  static constexpr uint64_t kTag = 2;
};

template <>
struct HandleTraits<hcommWindow_t> {
  using Object = Window;
  static constexpr const char* kName = "window";
  static constexpr uint64_t kTag = 3;
};

using Communicators = Handles<hcommComm_t>;
using Streams = Handles<hcommStream_t>;
using Windows = Handles<hcommWindow_t>;

}  // namespace hcomm::api
