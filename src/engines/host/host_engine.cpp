#include "engines/host/host_engine.h"

#include "engines/expander.h"

namespace hcomm::engines {

void HostEngine::submit(const plan::Launch& launch, device::Queue& queue) {
  Expander expander(launch, layout_);
  device::TaskList& task = queue.draft();
  for (bool first = true;; first = false) {
    task.clear();
    if (!expander.next(task)) return;
    queue.counters().add(Counter::kTasksExpanded, task.tasks.size());
    if (!queue.ring({this, &launch, &task, first})) return;
  }
}

bool HostEngine::start(const device::Descriptor& descriptor, transport::BufferHalf bufferHalf) {
  if (descriptor.first) executor_.bind(descriptor, bufferHalf);
  return executor_.start(*descriptor.tasks);
}

}  // namespace hcomm::engines
