// C entry points for a block: its local buffer, queues and pipes.
#include "api/kernel/boundary.h"

using namespace hcomm;
using namespace hcomm::api;
using vector::Core;

namespace {

// A queue gives a buffer out only once all that used it before has finished.
hcommTensor_t settled(Core& core, hcommTensor_t tensor) {
  if (core.isChecked()) core.pipes().settle(core.local().extentOf(tensor.data, tensor.bytes));
  return tensor;
}

}  // namespace

hcommResult_t hcommKernelInitBuffer(size_t bytes, hcommTensor_t* buffer, const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& core) { required(buffer, "buffer") = core.local().take(bytes); });
}

hcommResult_t hcommKernelInitQueue(int buffers, size_t bytes, int depth, int* queue,
                                   const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    required(queue, "queue") = core.local().addQueue(buffers, bytes, depth);
  });
}

hcommResult_t hcommKernelAllocTensor(int queue, hcommTensor_t* tensor, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    required(tensor, "tensor") = settled(core, core.local().allocTensor(queue, core.site()));
  });
}

hcommResult_t hcommKernelEnQue(int queue, hcommTensor_t tensor, const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& core) { core.local().enQue(queue, tensor, core.site()); });
}

hcommResult_t hcommKernelDeQue(int queue, hcommTensor_t* tensor, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    required(tensor, "tensor") = settled(core, core.local().deQue(queue, core.site()));
  });
}

hcommResult_t hcommKernelFreeTensor(int queue, hcommTensor_t tensor, const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& core) { core.local().freeTensor(queue, tensor, core.site()); });
}

hcommResult_t hcommKernelSetFlag(hcommPipe_t from, hcommPipe_t to, int event,
                                 const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& core) { core.pipes().setFlag(from, to, event, core.site()); });
}

hcommResult_t hcommKernelWaitFlag(hcommPipe_t from, hcommPipe_t to, int event,
                                  const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) { core.pipes().waitFlag(from, to, event); });
}

hcommResult_t hcommKernelPipeBarrier(hcommPipe_t pipe, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) { core.pipes().barrier(pipe); });
}

hcommResult_t hcommKernelAccess(hcommTensor_t tensor, size_t elementBytes, size_t index, int writes,
                                const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const size_t count = std::max(index, index + 1);
    const auto element = elementsOf(tensor, count, elementBytes, "tensor").last(elementBytes);
    core.access(hcommPipeScalar, element.data(), element.size(), writes != 0);
  });
}
