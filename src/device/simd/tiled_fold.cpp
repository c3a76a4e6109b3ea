#include "device/simd/tiled_fold.h"

#include <algorithm>
#include <cstring>

#include "device/simd/cache_line.h"

namespace hcomm::simd {
namespace {

// Small enough that the stores of one tile are still draining while the next is being read.
constexpr size_t kTileBytes = 1024;

}  // namespace

void foldInTiles(const Fold& fold, const TileSpec& spec) {
  alignas(kLineBytes) std::byte storage[kTileBytes];
  std::byte* const tile = storage;
  Fold intoTile = fold;
  intoTile.outputs = {&tile, 1};

  // The first tile is cut short, so that the others start on a line of the first output.
  const size_t width = spec.elementBytes;
  const size_t fullTile = kTileBytes / width;
  size_t room = (kTileBytes - kLineBytes + bytesToLineStart(fold.outputs.front())) / width;

  for (size_t first = 0; first < fold.count; first += intoTile.count, room = fullTile) {
    intoTile.count = std::min(room, fold.count - first);
    spec.pass(intoTile, first, spec.divisor);
    if (spec.divide != nullptr) spec.divide(tile, intoTile.count, spec.divisor);

    for (size_t o = 0; o < fold.outputs.size(); ++o) {
      std::byte* const to = fold.outputs[o] + first * width;
      if (o < fold.streamed) {
        streamCopy(to, tile, intoTile.count * width);
      } else {
        std::memcpy(to, tile, intoTile.count * width);
      }
    }
  }
}

}  // namespace hcomm::simd
