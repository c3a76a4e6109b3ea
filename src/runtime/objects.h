// The object behind each kind of handle.
#pragma once

#include "hcomm/ccu.h"
#include "hcomm/moe.h"
#include "runtime/handles.h"

namespace hcomm::device {
class EventRecord;
}

namespace hcomm::runtime {

class Afd;
class CcuInstance;
class CcuKernel;
class Communicator;
class Operation;
class UserStream;
struct CcuChannel;
struct RoutingRecord;
struct Window;

struct Event {
  std::shared_ptr<device::EventRecord> latest;  // Null until it is recorded.
};

struct Graph {
  std::shared_ptr<Operation> operation;
};

template <>
inline constexpr HandleKind<Communicator> kHandleKind<hcommComm_t>{"communicator", 1};
template <>
inline constexpr HandleKind<UserStream> kHandleKind<hcommStream_t>{"stream", 2};
template <>
inline constexpr HandleKind<Window> kHandleKind<hcommWindow_t>{"window", 3};
template <>
inline constexpr HandleKind<Event> kHandleKind<hcommEvent_t>{"event", 4};
template <>
inline constexpr HandleKind<Graph> kHandleKind<hcommGraph_t>{"graph", 5};
template <>
inline constexpr HandleKind<CcuInstance> kHandleKind<hcommCcuIns_t>{"CCU instance", 6};
template <>
inline constexpr HandleKind<CcuKernel> kHandleKind<hcommCcuKernel_t>{"CCU kernel", 7};
template <>
inline constexpr HandleKind<CcuChannel> kHandleKind<hcommCcuChannel_t>{"CCU channel", 8};
template <>
inline constexpr HandleKind<RoutingRecord> kHandleKind<hcommRouting_t>{"routing", 9};
template <>
inline constexpr HandleKind<Afd> kHandleKind<hcommAfd_t>{"AFD", 10};

using Events = Handles<hcommEvent_t>;
using Graphs = Handles<hcommGraph_t>;
using Communicators = Handles<hcommComm_t>;
using Streams = Handles<hcommStream_t>;
using Windows = Handles<hcommWindow_t>;
using Routings = Handles<hcommRouting_t>;
using Afds = Handles<hcommAfd_t>;

}  // namespace hcomm::runtime
