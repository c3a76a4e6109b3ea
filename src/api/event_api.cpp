// C entry points: events.
#include "api/boundary.h"
#include "device/event_record.h"
#include "runtime/objects.h"
#include "runtime/streams/user_stream.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

namespace {

std::shared_ptr<device::Mark> markOf(hcommEvent_t event) { return Events::Held(event)->latest; }

void awaitMark(const device::Mark& mark) {
  device::driveUntil([&] { return mark.isReached(); });
}

bool pollMark(const device::Mark& mark) {
  if (mark.isReached()) return true;
  device::Scheduler& scheduler = device::Scheduler::instance();
  const auto holdup = scheduler.driveAll(device::kQuery);
  if (mark.isReached()) return true;
  scheduler.handOver(holdup);
  return false;
}

}  // namespace

hcommResult_t hcommEventCreate(hcommEvent_t* event) {
  return guarded(__func__, [&] {
    hcommEvent_t& result = required(event, "event");
    result = Events::add(std::make_shared<Event>());
  });
}

hcommResult_t hcommEventDestroy(hcommEvent_t event) {
  return guarded(__func__, [&] { Events::Held(event).remove(); });
}

hcommResult_t hcommEventRecord(hcommEvent_t event, hcommStream_t stream) {
  return guarded(__func__, [&] {
    const Events::Held held(event);
    auto mark = std::make_shared<device::Mark>();
    if (stream == nullptr) {
      mark->advance({});
    } else {
      const Streams::Held target(stream);
      target->requireLive("record an event");
      target->push(mark);
    }
    held->latest = std::move(mark);
  });
}

hcommResult_t hcommEventSynchronize(hcommEvent_t event) {
  return guarded(__func__, [&] {
    if (const auto mark = markOf(event)) awaitMark(*mark);
  });
}

hcommResult_t hcommEventQuery(hcommEvent_t event) {
  return guarded(__func__, [&] {
    const auto mark = markOf(event);
    return !mark || pollMark(*mark) ? hcommSuccess : hcommInProgress;
  });
}

hcommResult_t hcommEventElapsedTime(float* milliseconds, hcommEvent_t start, hcommEvent_t end) {
  return guarded(__func__, [&] {
    float& result = required(milliseconds, "milliseconds");
    const auto first = markOf(start);
    const auto last = markOf(end);
    if (!first || !last) {
      fail(hcommInvalidArgument, "{} has never been recorded", first ? "end" : "start");
    }
    if (!pollMark(*first) || !pollMark(*last)) return hcommInProgress;
    result = std::chrono::duration<float, std::milli>(last->time() - first->time()).count();
    return hcommSuccess;
  });
}

hcommResult_t hcommStreamWaitEvent(hcommStream_t stream, hcommEvent_t event) {
  return guarded(__func__, [&] {
    auto mark = markOf(event);
    if (stream == nullptr) {
      if (mark) awaitMark(*mark);
      return;
    }
    const Streams::Held target(stream);
    target->requireLive("wait for an event");
    if (mark) target->push(std::make_shared<device::WaitForMark>(std::move(mark)));
  });
}
