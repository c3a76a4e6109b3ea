// C entry points: graphs.
#include "api/boundary.h"
#include "runtime/streams/issue.h"
#include "runtime/streams/user_stream.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

hcommResult_t hcommStreamBeginCapture(hcommStream_t stream) {
  return guarded(__func__, [&] { Streams::Held(stream)->beginCapture(); });
}

hcommResult_t hcommStreamEndCapture(hcommStream_t stream, hcommGraph_t* graph) {
  return guarded(__func__, [&] {
    hcommGraph_t& result = required(graph, "graph");
    result = Graphs::add(std::make_shared<Graph>(Graph{Streams::Held(stream)->endCapture()}));
  });
}

hcommResult_t hcommGraphLaunch(hcommGraph_t graph, hcommStream_t stream) {
  return guarded(__func__, [&] {
    std::shared_ptr<Operation> operation = Graphs::Held(graph)->operation;
    issueUngrouped(std::move(operation), stream, true);
  });
}

hcommResult_t hcommGraphRebind(hcommGraph_t graph, const hcommRebinding_t* rebindings,
                               size_t count) {
  return guarded(__func__, [&] {
    if (count != 0) required(rebindings, "rebindings");
    const Graphs::Held held(graph);
    std::vector<hcommComm_t> communicators;
    held->operation->listCommunicators(communicators);
    const HeldAll heldCommunicators(std::move(communicators));
    held->operation = held->operation->rebound(Rebinder({rebindings, count}));
  });
}

hcommResult_t hcommGraphDestroy(hcommGraph_t graph) {
  return guarded(__func__, [&] { Graphs::Held(graph).remove(); });
}
