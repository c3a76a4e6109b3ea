// C entry points: streams.
#include "api/boundary.h"
#include "api/objects.h"
#include "device/scheduler.h"

using namespace hcomm;
using namespace hcomm::api;

hcommResult_t hcommStreamCreate(hcommStream_t* stream) {
  return guarded(__func__, [&] {
    hcommStream_t& result = required(stream, "stream");
    result = Streams::add(device::Scheduler::instance().createStream());
  });
}

// The NULL stream's calls are blocking, so it never has anything left to do.
hcommResult_t hcommStreamSynchronize(hcommStream_t stream) {
  return guarded(__func__, [&] {
    if (stream != nullptr) Streams::share(stream)->synchronize();
  });
}

hcommResult_t hcommStreamQuery(hcommStream_t stream) {
  return guarded(__func__, [&] {
    return stream == nullptr || Streams::share(stream)->query() ? hcommSuccess : hcommInProgress;
  });
}

hcommResult_t hcommStreamDestroy(hcommStream_t stream) {
  return guarded(__func__, [&] {
    const std::shared_ptr<device::Stream> removed = Streams::Held(stream).remove();
    device::Scheduler::instance().forget(*removed);
    removed->synchronize();
  });
}
