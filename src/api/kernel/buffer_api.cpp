// C entry points for a block: its local buffer, queues, pipes and copies.
#include <cstring>

#include "api/call.h"
#include "api/kernel/in_block.h"
#include "device/simd/simd.h"

using namespace hcomm;
using namespace hcomm::api;
using vector::Core;

namespace {

// A queue gives a buffer out only once all that used it before has finished.
hcommTensor_t settled(Core& core, hcommTensor_t tensor) {
  if (core.isChecked()) core.pipes().settle(core.local().extentOf(tensor.data, tensor.bytes));
  return tensor;
}

// From the start of a copy's first row to the end of its last.
std::span<std::byte> rowsOf(hcommTensor_t tensor, const hcommCopyShape_t& shape, size_t stride,
                            const char* role) {
  const size_t lastRow = std::min(times(shape.rows - 1, stride), SIZE_MAX - shape.count);
  return elementsOf(tensor, lastRow + shape.count, shape.elementBytes, role);
}

void copyRows(Core& core, hcommTensor_t toTensor, hcommTensor_t fromTensor,
              const hcommCopyShape_t& shape) {
  if (shape.rows == 0 || shape.count == 0 || shape.elementBytes == 0) return;
  if (shape.rows > 1 && shape.toStride < shape.count) {
    vector::fault("the destination's rows overlap: {} elements, at a stride of {}", shape.count,
                  shape.toStride);
  }
  const std::span<std::byte> to = rowsOf(toTensor, shape, shape.toStride, "destination");
  const std::span<std::byte> from = rowsOf(fromTensor, shape, shape.fromStride, "source");
  const bool inward = core.local().holds(to.data());
  const hcommPipe_t pipe = !inward                           ? hcommPipeCopyOut
                           : core.local().holds(from.data()) ? hcommPipeVector
                                                             : hcommPipeCopyIn;
  const bool streamed = shape.streamed != 0 && !inward && !overlap(to, from);
  if (streamed) core.noteStreamedStores();

  const size_t bytes = shape.count * shape.elementBytes;
  for (size_t row = 0; row < shape.rows; ++row) {
    std::byte* const rowTo = &to[row * shape.toStride * shape.elementBytes];
    const std::byte* const rowFrom = &from[row * shape.fromStride * shape.elementBytes];
    core.access(pipe, rowFrom, bytes, false);
    core.access(pipe, rowTo, bytes, true);
    if (streamed) {
      simd::streamCopy(rowTo, rowFrom, bytes);
    } else {
      std::memmove(rowTo, rowFrom, bytes);
    }
  }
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

hcommResult_t hcommKernelCopy(hcommTensor_t to, hcommTensor_t from, const hcommCopyShape_t* shape,
                              const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& core) { copyRows(core, to, from, required(shape, "shape")); });
}

hcommResult_t hcommKernelAccess(hcommTensor_t tensor, size_t elementBytes, size_t index, int writes,
                                const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    const size_t count = std::max(index, index + 1);
    const auto element = elementsOf(tensor, count, elementBytes, "tensor").last(elementBytes);
    core.access(hcommPipeScalar, element.data(), element.size(), writes != 0);
  });
}
