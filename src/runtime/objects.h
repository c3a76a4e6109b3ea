// The object behind each kind of handle.
#pragma once

#include "hcomm/hcomm.h"
#include "runtime/handles.h"

namespace hcomm::device {
class EventRecord;
}

namespace hcomm::runtime {

class Communicator;
class Operation;
class UserStream;
struct Window;

struct Event {
  std::shared_ptr<device::EventRecord> latest;  // Null until it is recorded.
};

struct Graph {
  std::shared_ptr<Operation> operation;
};

// Every kind of handle, those of the CCU's and the experts' calls too, so that no two share a tag.
enum HandleTag : uint64_t {
  kCommunicatorTag = 1,
  kStreamTag,
  kWindowTag,
  kEventTag,
  kGraphTag,
  kCcuInstanceTag,
  kCcuKernelTag,
  kCcuChannelTag,
  kRoutingTag,
  kAfdTag,
};

template <>
struct HandleTraits<hcommComm_t> {
  using Object = Communicator;
  static constexpr const char* kName = "communicator";
  static constexpr uint64_t kTag = kCommunicatorTag;
};

template <>
struct HandleTraits<hcommStream_t> {
  using Object = UserStream;
  static constexpr const char* kName = "stream";
  static constexpr uint64_t kTag = kStreamTag;
};

template <>
struct HandleTraits<hcommWindow_t> {
  using Object = Window;
  static constexpr const char* kName = "window";
  static constexpr uint64_t kTag = kWindowTag;
};

template <>
struct HandleTraits<hcommEvent_t> {
  using Object = Event;
  static constexpr const char* kName = "event";
  static constexpr uint64_t kTag = kEventTag;
};

template <>
struct HandleTraits<hcommGraph_t> {
  using Object = Graph;
  static constexpr const char* kName = "graph";
  static constexpr uint64_t kTag = kGraphTag;
};

using Events = Handles<hcommEvent_t>;
using Graphs = Handles<hcommGraph_t>;
using Communicators = Handles<hcommComm_t>;
using Streams = Handles<hcommStream_t>;
using Windows = Handles<hcommWindow_t>;

}  // namespace hcomm::runtime
