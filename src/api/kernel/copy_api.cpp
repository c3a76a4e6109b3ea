// C entry points for a block: copies and prefetches.
#include <cstring>

#include "api/kernel/boundary.h"
#include "device/simd/cache_line.h"
#include "device/simd/simd.h"
#include "runtime/call.h"
#include "topology/caches.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;
using vector::Core;

namespace {

// From the start of a copy's first row to the end of its last.
[[gnu::always_inline]] inline std::span<std::byte> rowsOf(hcommTensor_t tensor,
                                                          const hcommCopyShape_t& shape,
                                                          size_t stride, const char* role) {
  const size_t lastRow = std::min(times(shape.rows - 1, stride), SIZE_MAX - shape.count);
  return elementsOf(tensor, lastRow + shape.count, shape.elementBytes, role);
}

// Prefetches the next tile, which usually follows this one. This copy fetches any line they share.
void copyIn(Core& core, std::byte* to, const std::byte* from, size_t bytes, size_t bytesLeft) {
  const size_t next = bytes + simd::bytesToLineStart(from + bytes);
  if (bytesLeft > next) core.lookahead().add(from + next, std::min(bytes, bytesLeft - next));
  core.lookahead().inStrips(from, bytes, [&](size_t offset, size_t strip) {
    std::memcpy(to + offset, from + offset, strip);
  });
}

// A tile that ends within a line stores that line through the cache, and every later store would
// wait for it to come from memory. So the next tile's is fetched now.
void streamOut(Core& core, std::byte* to, const std::byte* from, size_t bytes, size_t bytesLeft) {
  if (bytesLeft / 2 > bytes && toWord(to + 2 * bytes) % kCacheLine != 0) {
    __builtin_prefetch(to + 2 * bytes, 1);
  }
  core.noteStreamedStores();
  core.lookahead().inStrips(to, bytes, [&](size_t offset, size_t strip) {
    simd::streamCopy(to + offset, from + offset, strip);
  });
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
  hcommPipe_t pipe = hcommPipeCopyOut;
  if (core.local().holds(to.data())) {
    pipe = core.local().holds(from.data()) ? hcommPipeVector : hcommPipeCopyIn;
  }
  static const uint64_t streamedFrom = sharedCacheBytes();
  const bool apart = !overlap(to, from);

  const size_t bytes = shape.count * shape.elementBytes;
  for (size_t row = 0; row < shape.rows; ++row) {
    const size_t toOffset = row * shape.toStride * shape.elementBytes;
    const size_t fromOffset = row * shape.fromStride * shape.elementBytes;
    std::byte* const rowTo = &to[toOffset];
    const std::byte* const rowFrom = &from[fromOffset];
    core.access(pipe, rowFrom, bytes, false);
    core.access(pipe, rowTo, bytes, true);
    if (!apart) {
      std::memmove(rowTo, rowFrom, bytes);
    } else if (pipe == hcommPipeCopyIn && shape.rows == 1) {
      copyIn(core, rowTo, rowFrom, bytes, fromTensor.bytes);
    } else if (pipe == hcommPipeCopyOut && shape.footprint >= streamedFrom) {
      streamOut(core, rowTo, rowFrom, bytes, toTensor.bytes - toOffset);
    } else {
      core.lookahead().inStrips(rowTo, bytes, [&](size_t offset, size_t strip) {
        simd::copy(rowTo + offset, rowFrom + offset, strip);
      });
    }
  }
}

}  // namespace

hcommResult_t hcommKernelCopy(hcommTensor_t to, hcommTensor_t from, const hcommCopyShape_t* shape,
                              const hcommSite_t* site) {
  return inBlock(__func__, site,
                 [&](Core& core) { copyRows(core, to, from, required(shape, "shape")); });
}

hcommResult_t hcommKernelPrefetch(hcommTensor_t tensor, const hcommSite_t* site) {
  return inBlock(__func__, site, [&](Core& core) {
    if (tensor.bytes == 0) return;
    core.lookahead().add(static_cast<const std::byte*>(tensor.data), tensor.bytes);
  });
}
