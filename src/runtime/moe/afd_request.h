// One a2e or e2a, as a point-to-point request.
#pragma once

#include "runtime/moe/afd.h"
#include "runtime/moe/buffers.h"
#include "runtime/rebinder.h"

namespace hcomm::runtime {

struct AfdArgs {
  void requireBuffersApart() const {
    if (!afd->isExpert()) return;
    requireApart({{"expandX", buffers.rows},
                  {"expandIds", buffers.ids},
                  {"expandScales", buffers.scales},
                  {"attnBatchSizes", buffers.batchSizes},
                  {"activeMask", buffers.activeMask}});
  }

  AfdArgs rebound(const Rebinder& rebinder) const {
    AfdArgs copy = *this;
    copy.buffers.mostRowBytes = rebinder.roomFor(buffers.rows).value_or(buffers.mostRowBytes);
    copy.buffers.rows = rebinder(buffers.rows, type);
    copy.buffers.ids = rebinder(buffers.ids, DataType::kInt32);
    copy.buffers.scales = rebinder(buffers.scales, DataType::kFloat32);
    copy.buffers.batchSizes = rebinder(buffers.batchSizes, DataType::kInt32);
    copy.buffers.activeMask = rebinder(buffers.activeMask);
    copy.requireBuffersApart();
    return copy;
  }

  std::shared_ptr<Afd> afd;
  Afd::Direction direction;
  DataType type;
  Afd::Buffers buffers;
};

void issueAfd(AfdArgs args, hcommStream_t stream);

}  // namespace hcomm::runtime
